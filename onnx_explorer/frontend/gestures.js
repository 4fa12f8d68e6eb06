/** Dragging, pinching, the wheel and clicks, for anything that pans and zooms. */
import { hasFocus } from "./dom.js";

const CLICK_SLACK = 4;
const LINE = 16;

/**
 * Positions are in pixels from the element's top left corner.
 * @typedef {object} Handlers
 * @property {(dx: number, dy: number) => void} pan
 * @property {(factor: number, x: number, y: number) => void} zoom
 * @property {(x: number, y: number, target: Element, event: MouseEvent) => void} click
 * @property {boolean} [wheelZooms] Otherwise the wheel pans, and zooms with Ctrl.
 */

/**
 * @param {Element} element
 * @param {MouseEvent} event
 * @returns {[number, number]}
 */
export function pointIn(element, event) {
  const bounds = element.getBoundingClientRect();
  return [event.clientX - bounds.left, event.clientY - bounds.top];
}

/**
 * @param {HTMLElement} element
 * @param {Handlers} handlers
 */
export function follow(element, handlers) {
  /** @type {Map<number, [number, number]>} */
  const pointers = new Map();
  /** @type {Element} */
  let pressed = element;
  let travelled = 0;

  element.addEventListener("pointerdown", (event) => {
    if (event.button > 1) return;
    // Capturing retargets the click, so remember what was under the pointer.
    pressed = /** @type {Element} */ (event.target);
    travelled = 0;
    pointers.set(event.pointerId, pointIn(element, event));
    element.setPointerCapture(event.pointerId);
  });
  element.addEventListener("pointermove", (event) => {
    const before = pointers.get(event.pointerId);
    if (!before) return;
    const [x, y] = pointIn(element, event);
    pointers.set(event.pointerId, [x, y]);
    travelled += Math.hypot(x - before[0], y - before[1]);
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    if (other) {
      const apart = Math.hypot(before[0] - other[0], before[1] - other[1]);
      if (apart) handlers.zoom(Math.hypot(x - other[0], y - other[1]) / apart, ...other);
    } else if (travelled > CLICK_SLACK) handlers.pan(x - before[0], y - before[1]);
  });
  element.addEventListener("lostpointercapture", (event) => pointers.delete(event.pointerId));
  element.addEventListener("click", (event) => {
    if (travelled <= CLICK_SLACK) handlers.click(...pointIn(element, event), pressed, event);
  });
  element.addEventListener(
    "wheel",
    (event) => {
      const zooms = event.ctrlKey || event.metaKey;
      if (!zooms && !hasFocus(element)) return;
      event.preventDefault();
      const unit = event.deltaMode ? LINE : 1;
      const [dx, dy] = [event.deltaX * unit, event.deltaY * unit];
      if (zooms || handlers.wheelZooms) {
        // A pinch on a trackpad comes in small steps, a wheel's notch in one large one.
        const step = Math.sign(dy) * Math.min(Math.abs(dy) * 0.01, 0.22);
        handlers.zoom(Math.exp(-step), ...pointIn(element, event));
      } else if (event.shiftKey && !dx) handlers.pan(-dy, 0);
      else handlers.pan(-dx, -dy);
    },
    { passive: false },
  );
}
