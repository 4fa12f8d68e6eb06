/**
 * The tensor view: statistics, a slice box, and the values as a grid, heatmap, tiles or image.
 * @import { Channel, Options } from "./channel.js"
 * @import { TensorFacts } from "./types.js"
 */
import { Cut } from "./cut.js";
import { html, onEntry, press } from "./dom.js";
import { Grid } from "./grid.js";
import { Heatmap } from "./heatmap.js";
import { statisticsElement } from "./histogram.js";
import { ImageView, Tiles } from "./tiles.js";

/**
 * Where a reader is in a value.
 * @typedef {object} Place
 * @property {string} mode
 * @property {Cut} cut
 * @property {Map<string, Cut>} cuts
 * @property {{reading: string, slice: string}} wanted
 */

/**
 * A request about the tensor as it is now read and sliced. If it fails, the view says why and it never settles.
 * @typedef {(method: string, values?: object, options?: Options) => Promise<any>} Ask
 */

/**
 * @param {string[]} labels
 * @param {string} chosen
 * @param {(label: string) => void} choose
 */
function tabs(labels, chosen, choose) {
  const buttons = labels.map((label) => html("button", { click: () => choose(label) }, label));
  for (const button of buttons) press(button, button.textContent === chosen);
  return html("div", { class: "tabs" }, ...(labels.length > 1 ? buttons : []));
}

export class TensorView {
  /**
   * @param {Channel} channel
   * @param {number} handle
   * @param {AbortSignal} lifetime
   * @param {Place} [earlier] A view of the same value, such as in another pass, to carry on from.
   */
  constructor(channel, handle, lifetime, earlier) {
    this.channel = channel;
    this.lifetime = lifetime;
    this.subject = { handle, reading: 0, slice: "" };
    this.opening = new AbortController();
    /** @type {string} */
    this.mode = earlier?.mode ?? "Values";
    /** @type {Cut} */
    this.cut = earlier?.cut ?? new Cut([], [null, null]);
    /** @type {Map<string, Cut>} By their axes, so that going back to a reading or slice finds its place. */
    this.cuts = earlier?.cuts ?? new Map();
    /** @type {{reading: string, slice: string}} What the reader chose, which may not fit every tensor. */
    this.wanted = earlier?.wanted ?? { reading: "", slice: "" };
    /** @type {TensorFacts | null} */
    this.facts = null;
    /** @type {Grid | Heatmap | Tiles | ImageView | null} */
    this.view = null;
    this.head = html("div");
    this.statistics = html("div");
    this.problem = html("div", { class: "ox-problem", role: "alert" });
    this.controls = html("div");
    this.body = html("div");
    this.slice = html("input", {
      class: "slice",
      placeholder: "Slice, such as 0, :, 10:20",
      "aria-label": "Slice",
      spellcheck: "false",
      hidden: "",
      value: this.wanted.slice,
    });
    onEntry(this.slice, () => this.applySlice());
    const summary = html("div", { class: "summary" }, this.head, this.statistics);
    const detail = html("div", { class: "detail" }, this.slice, this.problem, this.controls, this.body);
    this.element = html("div", { class: "tensor", tabindex: -1 }, summary, detail);
    let width = 0;
    const resizes = new ResizeObserver(([{ contentRect }]) => {
      if (contentRect.width && contentRect.width !== width) this.view?.refresh();
      width = contentRect.width;
    });
    resizes.observe(detail);
    lifetime.addEventListener("abort", () => resizes.disconnect());
    this.read(this.wanted.reading);
  }

  /** @type {Ask} */
  ask = (method, values = {}, options = {}) => {
    const signal = AbortSignal.any([this.lifetime, this.opening.signal, options.signal ?? this.lifetime]);
    return this.channel
      .request(method, { ...this.subject, ...values }, { ...options, signal })
      .catch((error) => {
        this.problem.textContent = error.message;
        if (method === "statistics") this.statistics.replaceChildren();
        return new Promise(() => {});
      });
  };

  async applySlice() {
    const slice = this.slice.value;
    this.slice.defaultValue = slice;
    const facts = await this.ask("describe", { slice });
    this.wanted.slice = slice;
    this.open(facts, { slice }, new Cut(facts.axes, facts.shown));
  }

  /**
   * Shows a reading, or the first if there is none of that name, with the slice and cell that were showing.
   * @param {string} label
   */
  async read(label) {
    /** @type {TensorFacts} */
    let facts = this.facts ?? (await this.ask("describe"));
    const change = { reading: Math.max(0, facts.readings.indexOf(label)), slice: this.wanted.slice };
    let misfit = "";
    if (this.facts || change.reading || change.slice)
      facts = await this.channel
        .request("describe", { ...this.subject, ...change }, { signal: this.lifetime })
        .catch((error) => {
          [misfit, change.slice] = [`Shown whole, since the slice does not fit. ${error.message}`, ""];
          return this.ask("describe", change);
        });
    this.wanted.reading = label;
    const isAlike = facts.axes.length > 0 && facts.axes.length === this.cut.axes.length;
    const hasMoved = this.cut.spot.cursor || this.cut.position.some(Boolean);
    const cut = isAlike && hasMoved ? this.cut.carriedTo(facts.axes) : new Cut(facts.axes, facts.shown);
    this.open(facts, change, cut);
    this.problem.textContent = misfit;
  }

  /**
   * @param {TensorFacts} facts
   * @param {{reading?: number, slice: string}} change
   * @param {Cut} cut The one to use if the reader has not seen these axes before.
   */
  open(facts, change, cut) {
    this.opening.abort();
    this.opening = new AbortController();
    this.subject = { ...this.subject, ...change };
    const axes = JSON.stringify(facts.axes);
    this.cut = this.cuts.get(axes) ?? cut;
    this.cuts.set(axes, this.cut);
    this.facts = facts;
    this.slice.hidden = !facts.axes.length;
    const lengths = facts.axes.map((axis) => axis.length).join(", ");
    this.replace(
      this.head,
      html("div", {}, facts.summary),
      tabs(facts.readings, facts.readings[this.subject.reading], (label) => this.read(label)),
      html("div", { class: "ox-muted" }, facts.note),
      html(
        "div",
        { class: "ox-muted" },
        facts.isSliced && `Statistics and views are of the slice, of shape [${lengths}].`,
      ),
    );
    this.show(facts.modes.includes(this.mode) ? this.mode : facts.modes[0]);
    this.statistics.replaceChildren();
    if (facts.hasStatistics) this.summarise();
  }

  async summarise() {
    const bar = html("progress", { "aria-label": "Reading the whole tensor for its statistics" });
    this.statistics.replaceChildren(html("div", { class: "statistics pending" }, bar));
    const progress = (/** @type {number | null} */ share) => bar.setAttribute("value", String(share));
    const found = await this.ask("statistics", {}, { progress });
    const jump = (/** @type {number[]} */ index) => {
      this.cut.position = [...index];
      this.showCell(this.cut.shown.map((axis) => (axis === null ? 0 : index[axis])));
    };
    this.statistics.replaceChildren(statisticsElement(found, jump));
  }

  /**
   * Keeps the focus in the view, or the notebook would get the next key.
   * @param {HTMLElement} place
   * @param {Element[]} children
   */
  replace(place, ...children) {
    const name = (/** @type {Element} */ each) => each.getAttribute("aria-label") ?? each.textContent;
    const focused = place.querySelector(":focus");
    if (focused) this.element.focus({ preventScroll: true });
    place.replaceChildren(...children);
    const twin =
      focused && [...place.querySelectorAll(focused.localName)].find((each) => name(each) === name(focused));
    if (twin instanceof HTMLElement) twin.focus({ preventScroll: true });
  }

  /** @param {number[]} cell */
  showCell(cell) {
    this.show("Values");
    if (!(this.view instanceof Grid)) return;
    this.view.scroller.focus({ preventScroll: true });
    this.view.goTo(cell, true);
    this.view.element.scrollIntoView({ block: "nearest" });
  }

  /** @param {string | undefined} mode */
  show(mode) {
    const { cut, ask, facts } = this;
    this.problem.textContent = "";
    if (!facts || !mode) {
      this.view = null;
      this.replace(this.controls);
      return this.replace(this.body, html("div", { class: "ox-muted" }, "It has no elements."));
    }
    const makers = {
      Heatmap: () => new Heatmap(cut, ask, (cell) => this.showCell(cell)),
      Tiles: () => new Tiles(cut, ask, () => this.show("Heatmap")),
      Image: () => new ImageView(cut, ask),
    };
    const view =
      mode === "Heatmap" || mode === "Tiles" || mode === "Image" ? makers[mode]() : new Grid(cut, ask);
    [this.mode, this.view] = [mode, view];
    const menus = mode === "Image" ? [] : cut.menus(() => this.show(mode));
    const fixed = mode === "Image" ? (facts.imageAxes ?? []) : cut.shown;
    this.replace(
      this.controls,
      tabs(facts.modes, mode, (label) => this.show(label)),
      html("div", { class: "controls" }, ...menus),
      ...(mode === "Tiles" ? [] : cut.sliders(fixed, () => view.refresh())),
    );
    this.replace(this.body, view.element);
    view.refresh();
  }
}
