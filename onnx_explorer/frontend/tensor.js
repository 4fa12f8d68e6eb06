/**
 * The tensor view: statistics, a slice box, and the values as a grid, heatmap, tiles or image.
 * @import { Channel, Options } from "./channel.js"
 * @import { TensorFacts } from "./types.js"
 */
import { Cut } from "./cut.js";
import { html, press } from "./dom.js";
import { Grid } from "./grid.js";
import { Heatmap } from "./heatmap.js";
import { statisticsElement } from "./histogram.js";
import { ImageView, Tiles } from "./tiles.js";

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
   */
  constructor(channel, handle, lifetime) {
    this.channel = channel;
    this.lifetime = lifetime;
    this.subject = { handle, reading: 0, slice: "" };
    this.opening = new AbortController();
    this.mode = "Values";
    this.cut = new Cut([], [null, null]);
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
      change: () => this.open({ slice: this.slice.value }),
    });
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
    this.open({});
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

  /** @param {{reading?: number, slice?: string}} change */
  async open(change) {
    /** @type {TensorFacts} */
    const facts = await this.ask("describe", change);
    this.opening.abort();
    this.opening = new AbortController();
    this.subject = { ...this.subject, ...change };
    if (JSON.stringify(facts.axes) !== JSON.stringify(this.facts?.axes))
      this.cut = new Cut(facts.axes, facts.shown);
    this.facts = facts;
    this.slice.hidden = !facts.axes.length;
    const read = (/** @type {string} */ label) => this.open({ reading: facts.readings.indexOf(label) });
    const lengths = facts.axes.map((axis) => axis.length).join(", ");
    this.replace(
      this.head,
      html("div", {}, facts.summary),
      tabs(facts.readings, facts.readings[this.subject.reading], read),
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
    if (place.matches(":focus-within")) this.element.focus({ preventScroll: true });
    place.replaceChildren(...children);
  }

  /** @param {number[]} cell */
  showCell(cell) {
    this.show("Values");
    if (this.view instanceof Grid) this.view.goTo(cell, true);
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
