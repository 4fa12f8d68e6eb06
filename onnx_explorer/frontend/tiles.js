/**
 * Kernels or feature maps side by side, and a tensor as an image.
 * @import { Cut } from "./cut.js"
 * @import { Ask } from "./tensor.js"
 */
import { Latest } from "./channel.js";
import { clamp, grouped, html } from "./dom.js";
import { pointIn } from "./gestures.js";
import { colourBar } from "./legend.js";

export class Tiles {
  /**
   * @param {Cut} cut
   * @param {Ask} ask
   * @param {() => void} open Shows the cut, which was moved to a tile, as a heatmap.
   */
  constructor(cut, ask, open) {
    this.cut = cut;
    this.ask = ask;
    this.first = 0;
    this.latest = new Latest();
    this.page = { positions: /** @type {number[][]} */ ([]), across: 1 };
    this.readout = html("div", { class: "readout" });
    this.below = html("div");
    const click = (/** @type {MouseEvent} */ event) => {
      cut.position = this.tileAt(event) ?? cut.position;
      open();
    };
    this.image = html("img", {
      class: "mosaic",
      alt: "Tiles",
      click,
      pointermove: (event) => this.point(event),
    });
    this.element = html("div", {}, this.image, this.below, this.readout);
  }

  /** @param {MouseEvent} event */
  tileAt(event) {
    const { positions, across } = this.page;
    const [x, y] = pointIn(this.image, event);
    const row = Math.floor((y / this.image.clientHeight) * Math.ceil(positions.length / across));
    return positions.at(
      row * across + clamp(Math.floor((x / this.image.clientWidth) * across), 0, across - 1),
    );
  }

  /** @param {MouseEvent} event */
  point(event) {
    const terms = this.tileAt(event)?.map((at, axis) =>
      this.cut.shown.includes(axis) ? ":" : this.cut.label(axis, at),
    );
    this.readout.textContent = terms ? `[${terms.join(", ")}]` : "";
  }

  refresh() {
    this.latest.run(async () => {
      const { first } = this;
      const page = await this.ask("tiles", { shown: this.cut.shown, first });
      [this.page, this.image.src] = [page, page.image];
      const turn = (/** @type {string} */ sign, /** @type {string} */ label, /** @type {number} */ to) => {
        const click = () => {
          this.first = to;
          this.refresh();
        };
        return html(
          "button",
          { "aria-label": label, disabled: (to < 0 || to >= page.total) && "", click },
          sign,
        );
      };
      const pager = html(
        "div",
        { class: "ox-pager" },
        turn("‹", "Previous tiles", first - page.perPage),
        `Tiles ${grouped(first + 1)}–${grouped(first + page.positions.length)} of ${grouped(page.total)}`,
        turn("›", "Next tiles", first + page.perPage),
      );
      const note = page.isPooled ? "A pixel shows the most extreme of its cells." : "";
      this.below.replaceChildren(colourBar(page), pager, html("div", { class: "ox-muted" }, note));
    });
  }
}

export class ImageView {
  /**
   * @param {Cut} cut
   * @param {Ask} ask
   */
  constructor(cut, ask) {
    this.cut = cut;
    this.ask = ask;
    this.latest = new Latest();
    this.image = html("img", { class: "photo", alt: "The tensor as an image" });
    this.note = html("div", { class: "ox-muted" });
    this.element = html("div", {}, this.image, this.note);
  }

  refresh() {
    this.latest.run(async () => {
      const { image, note } = await this.ask("image", { position: this.cut.position });
      [this.image.src, this.note.textContent] = [image, note];
    });
  }
}
