/**
 * The list of keys, and moving the selection with the arrows.
 * @import { Area, Box, Picture } from "./types.js"
 */

/** @type {[keys: string, effect: string, where?: "needs-kernel" | "exported-only"][]} */
export const SHORTCUTS = [
  ["Drag, wheel", "Pan (the wheel once the view has focus)"],
  ["Ctrl + wheel, + −", "Zoom"],
  ["0", "Fit"],
  ["Home", "Back to the first picture"],
  ["Double-click, Enter, Space", "Open or close a group", "needs-kernel"],
  ["Shift + one of those", "Step into a group", "needs-kernel"],
  ["Double-click, Enter, Space", "Step into a group", "exported-only"],
  ["Backspace", "To the open group around this box, or step out"],
  ["↑ ↓", "Follow an edge"],
  ["← →", "The box beside this one"],
  ["Shift + arrows", "Pan"],
  ["Page Up, Page Down, End", "Pan by a screen, or to the end"],
  ["U, D", "Highlight upstream, downstream", "needs-kernel"],
  ["N, P", "In a trace: the next node that ran, the previous one", "needs-kernel"],
  ["Shift + N, O", "In a trace: skip a node's body, leave this body", "needs-kernel"],
  ["E", "Edit the model from the panel", "needs-kernel"],
  ["Ctrl + Z, Ctrl + Y", "Undo an edit, redo it", "needs-kernel"],
  ["/", "Search"],
  ["F, ?", "Full screen, this list"],
  ["Esc", "Back to the graph; there, select nothing"],
  ["Tab", "On to the panel"],
  ["Ctrl + M", "Give the keys back to the notebook", "needs-kernel"],
];

/** @type {Record<string, [number, number]>} */
export const ARROWS = { ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] };

/** @param {Box} box The middle of a box, or of a frame's title. */
function centreOf({ area: [x, y, width, height], kind }) {
  return [x + width / 2, y + (kind === "frame" ? 12 : height / 2)];
}

/**
 * The topmost closed box in an area, where reading it starts.
 * @param {Picture} picture
 * @param {Area} area
 */
export function firstIn(picture, area) {
  /** @type {Box | undefined} */
  let first;
  for (const box of picture.boxes) {
    const isAbove = !first || box.area[1] < first.area[1];
    if (box.kind !== "frame" && isAbove && isAt({ area }, box.area[0], box.area[1])) first = box;
  }
  return first;
}

/**
 * The closed box at the end of the picture.
 * @param {Picture} picture
 */
export function lowestIn(picture) {
  const closed = picture.boxes.filter((box) => box.kind !== "frame");
  return closed.sort((one, other) => other.area[1] - one.area[1]).at(0);
}

/**
 * The innermost open group that holds a box.
 * @param {Picture} picture
 * @param {Box} inner
 */
export function frameAround(picture, inner) {
  const [x, y] = centreOf(inner);
  return picture.boxes.findLast(
    (box) => box.kind === "frame" && box.area[1] < inner.area[1] && isAt(box, x, y),
  );
}

/**
 * Up and down follow edges where there are any, and down enters a frame.
 * Left with nothing there goes to the frame around.
 * @param {Picture} picture
 * @param {Box} from
 * @param {[number, number]} direction
 */
export function neighbour(picture, from, [dx, dy]) {
  if (from.kind === "frame" && dy > 0) return firstIn(picture, from.area);
  const closed = picture.boxes.filter((box) => box.kind !== "frame");
  const [x, y] = centreOf(from);
  const linked = new Set(
    picture.edges
      .filter((edge) => dy && (dy > 0 ? edge.from : edge.to) === from.key)
      .map((e) => (dy > 0 ? e.to : e.from)),
  );
  let [best, least] = [/** @type {Box | undefined} */ (undefined), Infinity];
  for (const box of closed) {
    const [otherX, otherY] = centreOf(box);
    const [ahead, aside] = dx
      ? [(otherX - x) * dx, Math.abs(otherY - y)]
      : [(otherY - y) * dy, Math.abs(otherX - x)];
    const fits = linked.size ? linked.has(box.key) : ahead > 1 && (dy !== 0 || aside < 24);
    if (fits && ahead + aside / 2 < least) [best, least] = [box, ahead + aside / 2];
  }
  if (best || dx >= 0) return best;
  return frameAround(picture, from);
}

/**
 * @param {{area: Area}} box
 * @param {number} x
 * @param {number} y
 */
export function isAt({ area }, x, y) {
  return x >= area[0] && y >= area[1] && x <= area[0] + area[2] && y <= area[1] + area[3];
}
