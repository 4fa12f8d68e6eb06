/**
 * The whole picture in small, with the view marked. It shows only while part of the picture is out of sight.
 * @import { Picture } from "./types.js"
 * @import { Camera } from "./camera.js"
 */
import { clamp, html, svg } from "./dom.js";
import { pointIn } from "./gestures.js";
import { sketch } from "./shapes.js";

const WIDEST = 110;
const TALLEST = 140;
const NARROWEST = 44;
const MOST_BOXES = 1500;

export class Minimap {
  /** @param {Camera} camera */
  constructor(camera) {
    this.camera = camera;
    this.drawing = svg("svg", { class: "sketch", preserveAspectRatio: "none" });
    this.marker = html("div", { class: "marker" });
    const inner = html("div", {}, this.drawing, this.marker);
    this.element = html("div", { class: "minimap", "aria-hidden": "true" }, inner);
    /** @type {Picture | null} */
    this.drawn = null;
    const steer = (/** @type {PointerEvent} */ event) => {
      const [x, y] = pointIn(inner, event);
      camera.centre(
        (x / inner.clientWidth) * camera.picture.width,
        (y / inner.clientHeight) * camera.picture.height,
      );
    };
    this.element.addEventListener("pointerdown", (event) => {
      this.element.setPointerCapture(event.pointerId);
      steer(event);
    });
    this.element.addEventListener("pointermove", (event) => event.buttons && steer(event));
  }

  /** @param {Picture} picture */
  paint(picture) {
    const { width, height } = picture;
    const [x, y, across, down] = this.camera.view;
    this.element.hidden = x <= 1 && y <= 1 && x + across >= width - 1 && y + down >= height - 1;
    if (this.element.hidden) return;
    if (this.drawn !== picture) this.draw(picture);
    const share = (/** @type {number} */ part, /** @type {number} */ all) =>
      `${clamp(part / all, 0, 1) * 100}%`;
    const sides = [
      share(y, height),
      share(width - x - across, width),
      share(height - y - down, height),
      share(x, width),
    ];
    this.marker.style.inset = sides.join(" ");
  }

  /** @param {Picture} picture */
  draw(picture) {
    this.drawn = picture;
    const { width, height, boxes } = picture;
    const scale = Math.min(WIDEST / width, TALLEST / height);
    // A very long picture is stretched sideways, or it would be a line.
    this.drawing.setAttribute("width", String(Math.max(NARROWEST, width * scale)));
    this.drawing.setAttribute("height", String(Math.max(NARROWEST, height * scale)));
    this.drawing.setAttribute("viewBox", `0 0 ${width} ${height}`);
    const every = Math.ceil(boxes.length / MOST_BOXES);
    const shown = boxes.filter((box, index) =>
      box.kind === "frame" ? box.area[3] * scale > 6 : index % every === 0 || box.badge,
    );
    this.drawing.replaceChildren(...sketch(shown, [], null));
  }
}
