/**
 * Which part of the picture is on screen: screen = picture × scale + (x, y).
 * @import { Area } from "./types.js"
 */
import { clamp } from "./dom.js";

const MARGIN = 16;
/** Room at the top for pinned titles. */
const HEADROOM = 34;
/** At this scale the smallest text, of 9.5 px, is 9 px on screen. */
const READABLE = 0.95;
const NATURAL = 1.15;
const CLOSEST = 4;
const LEAST_VISIBLE = 60;

/**
 * How far a stretch must move along one axis to lie between `low` and `high`. One that is wholly out of
 * sight goes to the middle. Of one that is too long, as much as can be is shown around `heart`.
 * @param {number} start
 * @param {number} length
 * @param {number} heart
 * @param {number} low
 * @param {number} high
 */
function shiftInto(start, length, heart, low, high) {
  const [toLow, toHigh] = [low - start, high - start - length];
  if (length > high - low) return clamp((low + high) / 2 - heart, toHigh, toLow);
  if (start > high || start + length < low) return (toLow + toHigh) / 2;
  return clamp(0, toLow, toHigh);
}

export class Camera {
  /** @param {() => void} moved */
  constructor(moved) {
    this.moved = moved;
    this.x = 0;
    this.y = 0;
    this.scale = 1;
    this.screen = { width: 0, height: 0 };
    this.picture = { width: 1, height: 1 };
    /** Until the user moves it, the camera frames the picture again whenever the view is resized. */
    this.isUntouched = true;
  }

  /** @returns {Area} */
  get view() {
    const { x, y, scale, screen } = this;
    return [-x / scale, -y / scale, screen.width / scale, screen.height / scale];
  }

  get fittingScale() {
    const { screen, picture } = this;
    const scale = Math.min(
      (screen.width - 2 * MARGIN) / picture.width,
      (screen.height - 2 * MARGIN) / picture.height,
    );
    return clamp(scale, 1e-6, NATURAL);
  }

  /**
   * @param {number} x
   * @param {number} y
   * @returns {[number, number]}
   */
  toPicture(x, y) {
    return [(x - this.x) / this.scale, (y - this.y) / this.scale];
  }

  /**
   * Some of the picture always stays in sight.
   * @param {number} x
   * @param {number} y
   */
  moveTo(x, y) {
    const { screen, picture, scale } = this;
    const [width, height] = [picture.width * scale, picture.height * scale];
    const [keepX, keepY] = [Math.min(LEAST_VISIBLE, width), Math.min(LEAST_VISIBLE, height)];
    this.x = clamp(x, keepX - width, screen.width - keepX);
    this.y = clamp(y, keepY - height, screen.height - keepY);
    this.isUntouched = false;
    this.moved();
  }

  /**
   * @param {number} dx
   * @param {number} dy
   */
  pan(dx, dy) {
    this.moveTo(this.x + dx, this.y + dy);
  }

  /**
   * The point at (x, y) on screen stays where it is.
   * @param {number} factor
   */
  zoom(factor, x = this.screen.width / 2, y = this.screen.height / 2) {
    const [left, top] = this.toPicture(x, y);
    this.scale = clamp(this.scale * factor, Math.min(this.scale, this.fittingScale * 0.7), CLOSEST);
    this.moveTo(x - left * this.scale, y - top * this.scale);
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  centre(x, y) {
    this.moveTo(this.screen.width / 2 - x * this.scale, this.screen.height / 2 - y * this.scale);
  }

  fit() {
    this.scale = this.fittingScale;
    this.centre(this.picture.width / 2, this.picture.height / 2);
  }

  /**
   * The whole picture if it can then be read; otherwise its start.
   * @param {number} startX Where the topmost box is.
   */
  frame(startX) {
    this.fit();
    if (this.scale < READABLE) {
      const room = this.screen.width - 2 * MARGIN;
      this.scale = READABLE;
      const width = this.picture.width * this.scale;
      const left =
        width <= room ? (room - width) / 2 : clamp(room / 2 - startX * this.scale, room - width, 0);
      const spare = this.screen.height - this.picture.height * this.scale;
      this.moveTo(MARGIN + left, Math.max(MARGIN, spare / 2));
    }
    this.isUntouched = true;
  }

  /**
   * Brings an area into sight at a readable size, and moves no more than that needs.
   * Of an area that is then too large, the top is shown.
   * @param {Area} area
   * @param {number} startX Where the topmost box in it is.
   */
  reveal([x, y, width, height], startX) {
    const [right, bottom] = [this.screen.width - MARGIN, this.screen.height - MARGIN];
    const top = Math.min(HEADROOM, MARGIN + y);
    const fitting = Math.min((right - MARGIN) / width, (bottom - top) / height);
    const scale = Math.max(READABLE, Math.min(this.scale, fitting));
    // Its start stays where it is on screen while the scale changes.
    const [atX, atY] = [this.x + startX * this.scale, this.y + y * this.scale];
    const dx = shiftInto(atX - (startX - x) * scale, width * scale, atX, MARGIN, right);
    const dy = shiftInto(atY, height * scale, atY, top, bottom);
    this.scale = scale;
    this.moveTo(atX + dx - startX * scale, atY + dy - y * scale);
  }
}
