/**
 * Kernels or feature maps side by side, and a tensor as an image.
 * @import { Cut } from "./cut.js"
 * @import { Ask } from "./tensor.js"
 */
import { Latest } from "./channel.js";
import { clamp, grouped, html, press } from "./dom.js";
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
    const rescale = () => {
      cut.spot.hasOneScale = !cut.spot.hasOneScale;
      this.refresh();
    };
    const title = "Colour all tiles on one scale, to compare their strength";
    this.oneScale = html("button", { title, click: rescale }, "One scale");
    const controls = html("div", { class: "tabs" }, this.oneScale);
    this.element = html("div", { tabindex: -1 }, this.image, this.below, controls, this.readout);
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
      const { firstTile: first, hasOneScale } = this.cut.spot;
      press(this.oneScale, hasOneScale);
      const page = await this.ask("tiles", { shown: this.cut.shown, first, one_scale: hasOneScale });
      [this.page, this.image.src] = [page, page.image];
      const turn = (/** @type {string} */ sign, /** @type {string} */ label, /** @type {number} */ to) => {
        const click = () => {
          this.cut.spot.firstTile = to;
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
      const focused = this.below.querySelector(":focus")?.getAttribute("aria-label");
      if (focused) this.element.focus({ preventScroll: true });
      this.below.replaceChildren(colourBar(page), pager, html("div", { class: "ox-muted" }, note));
      for (const button of pager.querySelectorAll("button"))
        if (button.getAttribute("aria-label") === focused) button.focus({ preventScroll: true });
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
