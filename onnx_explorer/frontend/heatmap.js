/**
 * A plane as colours, from the whole of it down to single cells. The kernel draws each view.
 * @import { Cut } from "./cut.js"
 * @import { Ask } from "./tensor.js"
 */
import { Latest } from "./channel.js";
import { clamp, html, iconButton, innerSize, press } from "./dom.js";
import { follow, pointIn } from "./gestures.js";
import { ARROWS } from "./keys.js";
import { colourBar } from "./legend.js";
import { ruler, rulerLabels } from "./rulers.js";

const PIXEL = 2; // screen pixels for each drawn one, so that a lone outlier can be seen
const FEWEST_CELLS = 3;

export class Heatmap {
  /**
   * @param {Cut} cut
   * @param {Ask} ask
   * @param {(cell: number[]) => void} open Shows a cell among the exact values.
   */
  constructor(cut, ask, open) {
    this.cut = cut;
    this.ask = ask;
    this.spot = cut.spot;
    this.spot.span = Math.min(this.spot.span, Math.max(...cut.size));
    /** @type {number[] | null} The area of the image that is showing. */
    this.drawn = null;
    this.isSlow = false;
    this.drawing = new AbortController();
    this.latest = new Latest();
    this.pointing = new Latest();
    this.image = html("img", { alt: "Heatmap", draggable: "false" });
    this.frame = html(
      "div",
      { class: "heatmap", tabindex: 0, keydown: (event) => this.press(event) },
      this.image,
    );
    this.rulers = [0, 1].map((side) => ruler(cut, side));
    const rulers = this.rulers.filter((each) => each !== null);
    this.legend = html("div");
    this.extent = html("span", { class: "ox-muted" });
    this.readout = html("div", { class: "readout" });
    const clip = () => {
      this.spot.clips = !this.spot.clips;
      press(contrast, this.spot.clips);
      this.refresh();
    };
    const contrast = html(
      "button",
      { title: "Spend no colours on the outer 1% at each end", click: clip },
      "Contrast",
    );
    press(contrast, this.spot.clips);
    const zooming = [
      iconButton("plus", "Zoom into the heatmap", () => this.zoom(2)),
      iconButton("minus", "Zoom out of the heatmap", () => this.zoom(0.5)),
      iconButton("fit", "Show the whole heatmap", () => this.zoom(0)),
    ];
    this.element = html(
      "div",
      {},
      rulers.length ? html("div", { class: "ruled" }, ...rulers, this.frame) : this.frame,
      this.legend,
      html("div", { class: "controls" }, ...zooming, contrast, this.extent),
      this.readout,
    );
    follow(this.frame, {
      wheelZooms: true,
      pan: (dx, dy) => this.pan(-dy / this.frame.clientHeight, -dx / this.frame.clientWidth),
      zoom: (factor, x, y) => this.zoom(factor, [y / this.frame.clientHeight, x / this.frame.clientWidth]),
      click: (x, y, _, event) => event.detail === 2 && open(this.cellAt(x, y)),
    });
    this.frame.addEventListener("pointermove", (event) =>
      this.point(this.cellAt(...pointIn(this.frame, event))),
    );
  }

  /** Zooming shortens the longer side first, so that a long, thin tensor ends in square cells too. */
  get counts() {
    return this.cut.size.map((size) => Math.min(size, Math.round(this.spot.span)));
  }

  get area() {
    return [...this.spot.heatmapCorner.map(Math.round), ...this.counts];
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  cellAt(x, y) {
    const { area, frame } = this;
    const shares = [y / frame.clientHeight, x / frame.clientWidth];
    return shares.map(
      (share, side) => area[side] + clamp(Math.floor(share * area[side + 2]), 0, area[side + 2] - 1),
    );
  }

  /** @param {number[]} shares Of the view, down and across. */
  pan(...shares) {
    const { counts } = this;
    this.moveTo(this.spot.heatmapCorner.map((at, side) => at + shares[side] * counts[side]));
  }

  /** @param {number} factor */
  zoom(factor, around = [0.5, 0.5]) {
    const [before, longest] = [this.counts, Math.max(...this.cut.size)];
    this.spot.span = clamp(this.spot.span / factor, Math.min(FEWEST_CELLS, longest), longest);
    this.moveTo(
      this.spot.heatmapCorner.map((at, side) => at + around[side] * (before[side] - this.counts[side])),
    );
  }

  /** @param {number[]} corner */
  moveTo(corner) {
    const before = String(this.area);
    this.spot.heatmapCorner = corner.map((at, side) => clamp(at, 0, this.cut.size[side] - this.counts[side]));
    if (String(this.area) !== before || String(this.drawn) !== before) this.refresh();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const arrow = ARROWS[event.key];
    const factor = { "+": 2, "=": 2, "-": 0.5, 0: 0 }[event.key];
    if ((!arrow && factor === undefined) || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    if (arrow) this.pan(arrow[1] / 3, arrow[0] / 3);
    else this.zoom(factor ?? 1);
  }

  /** Until the new image arrives, the old one is stretched to where its cells now are. */
  place() {
    const { area, drawn } = this;
    for (const [side, element] of this.rulers.entries())
      element?.replaceChildren(...rulerLabels(this.cut, side, area, innerSize(this.frame)[side]));
    if (!drawn) return;
    const percent = (/** @type {number} */ cells, /** @type {number} */ side) =>
      `${(cells / area[side + 2]) * 100}%`;
    const [top, left] = [0, 1].map((side) => percent(drawn[side] - area[side], side));
    Object.assign(this.image.style, { top, left, height: percent(drawn[2], 0), width: percent(drawn[3], 1) });
  }

  refresh() {
    this.place();
    // A large view is slow to draw, and nobody wants it once the view has moved on.
    const [, , rows, columns] = this.area;
    if (this.isSlow || rows * columns > 4e6) {
      this.drawing.abort();
      [this.drawing, this.latest] = [new AbortController(), new Latest()];
    }
    this.latest.run(() => this.load());
  }

  async load() {
    const { area, cut, frame } = this;
    const pixels = innerSize(frame).map((size) => Math.max(16, Math.floor(size / PIXEL)));
    const progress = (/** @type {number | null} */ share) => {
      this.isSlow = true;
      this.extent.textContent = `Reading… ${Math.round((share ?? 0) * 100)}%`;
    };
    const picture = await this.ask(
      "heatmap",
      { ...cut.request, area, pixels, clip: this.spot.clips },
      { progress, signal: this.drawing.signal },
    );
    [this.image.src, this.drawn, this.isSlow] = [picture.image, area, false];
    this.place();
    this.legend.replaceChildren(colourBar(picture));
    const extent = `${cut.address(area[0], area[1])} to ${cut.address(area[0] + area[2] - 1, area[1] + area[3] - 1)}`;
    this.extent.textContent = picture.isPooled
      ? `${extent}. A pixel shows the most extreme of its cells.`
      : extent;
  }

  /** @param {number[]} cell */
  point(cell) {
    this.pointing.run(async () => {
      const address = this.cut.namedAddress(cell[0], cell[1]);
      const [[words]] = await this.ask("cells", { ...this.cut.request, area: [...cell, 1, 1] });
      this.readout.textContent = `${address} = ${words}`;
    });
  }
}
