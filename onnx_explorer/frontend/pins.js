/**
 * The titles of open groups, pinned to the edge of the view while their own place is out of sight.
 * @import { Box, Picture } from "./types.js"
 * @import { Camera } from "./camera.js"
 */
import { html } from "./dom.js";

const HEIGHT = 22;
const GAP = 3;
const LETTER_WIDTH = 7; // roughly, in a title
const LEAST_WIDTH = 60; // of a frame on screen, for it to get a pin

/** @typedef {{element: HTMLElement, width: number}} Pin */
/** @typedef {{x: number, y: number, width: number}} Place */

/**
 * @param {Place} one
 * @param {Place} other
 */
function overlap(one, other) {
  return Math.abs(one.y - other.y) < HEIGHT && one.x < other.x + other.width && other.x < one.x + one.width;
}

/**
 * The first free place from `wanted` on, so that nested groups read as a path.
 * @param {Place} wanted
 * @param {Place[]} taken
 * @param {number} room
 */
function freePlace(wanted, taken, room) {
  const place = { ...wanted };
  const isInTheWay = (/** @type {Place} */ other) => overlap(other, place);
  for (let other = taken.find(isInTheWay); other; other = taken.find(isInTheWay)) {
    place.x = other.x + other.width + GAP;
    if (place.x + place.width > room) [place.x, place.y] = [wanted.x, other.y + HEIGHT + GAP];
  }
  return place;
}

export class Pins {
  /** @param {Camera} camera */
  constructor(camera) {
    this.camera = camera;
    this.element = html("div", { "aria-hidden": "true" });
    /** @type {Picture | null} */
    this.picture = null;
    /** @type {Box[]} */
    this.frames = [];
    /** @type {Map<Box, Pin>} */
    this.pins = new Map();
  }

  /**
   * @param {Picture} picture
   * @param {number | null} selected
   */
  paint(picture, selected) {
    if (picture !== this.picture) {
      this.picture = picture;
      this.frames = picture.boxes.filter((box) => box.kind === "frame");
    }
    const before = this.pins;
    this.pins = new Map();
    /** @type {Place[]} */
    const taken = [];
    for (const frame of this.frames) {
      const corner = this.cornerFor(frame, taken);
      if (!corner) continue;
      const pin = before.get(frame) ?? this.make(frame);
      const place = freePlace({ ...corner, width: pin.width }, taken, this.camera.screen.width);
      pin.element.style.translate = `${place.x}px ${place.y}px`;
      pin.element.classList.toggle("chosen", frame.key === selected);
      this.pins.set(frame, pin);
      taken.push(place);
    }
    for (const [frame, pin] of before) if (!this.pins.has(frame)) pin.element.remove();
  }

  /**
   * The top left of what is in sight of a frame, if it needs a pin.
   * @param {Box} frame
   * @param {Place[]} taken By the pins so far, which may cover its title.
   */
  cornerFor({ area, texts: [[titleX, , , words]] }, taken) {
    const { x, y, scale, screen } = this.camera;
    const [left, top] = [x + area[0] * scale, y + area[1] * scale];
    const title = { x: left, y: top, width: (titleX + words.length * LETTER_WIDTH) * scale };
    const isCovered = taken.some((pin) => overlap(pin, title));
    const isTitleInSight = left + titleX * scale >= 0 && top >= -GAP && !isCovered;
    const corner = { x: Math.max(left, 0) + GAP, y: Math.max(top, GAP) };
    const width = Math.min(left + area[2] * scale, screen.width) - corner.x;
    const height = Math.min(top + area[3] * scale, screen.height) - corner.y;
    return isTitleInSight || width < LEAST_WIDTH || height < HEIGHT ? null : corner;
  }

  /** @param {Box} frame */
  make({ key, tip, texts: [[, , , title]] }) {
    const element = html("div", { class: "pin", title: tip, "data-pin": key }, title);
    this.element.append(element);
    return { element, width: element.offsetWidth };
  }
}
