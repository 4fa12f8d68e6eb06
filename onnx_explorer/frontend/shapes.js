/**
 * The SVG for boxes and edges, in full and as a sketch. render/svg.py draws the same for static pictures.
 * @import { Box, Edge } from "./types.js"
 */
import { svg } from "./dom.js";

const MOST_NAMED = 6; // of the values on a bus

/** @param {Box} box */
export function isGroup(box) {
  return box.kind === "group" || box.kind === "frame" || box.opens === true;
}

/** @param {Box} box */
function classesOf(box) {
  return box.family ? `node family-${box.family}` : box.kind;
}

/** @param {Box} box */
export function radiusOf(box) {
  if (box.kind === "node") return 5;
  return box.kind === "group" || box.kind === "frame" ? 7 : Math.min(box.area[3] / 2, 14);
}

/** @param {Box} box */
export function boxElement(box) {
  const [x, y, width, height] = box.area;
  const element = svg(
    "g",
    { class: "box", transform: `translate(${x} ${y})`, "data-key": box.key, "data-kind": box.kind },
    svg("title", {}, box.tip),
    svg("rect", { class: box.shaded ? "frame shaded" : classesOf(box), width, height, rx: radiusOf(box) }),
  );
  if (box.badge) {
    const [badgeX, badgeWidth, words, colour] = box.badge;
    element.append(
      svg("rect", { class: "tint", width, height, rx: radiusOf(box), fill: colour, stroke: colour }),
      svg("rect", { x: badgeX, y: -8, width: badgeWidth, height: 13, rx: 6.5, fill: colour }),
      svg("text", { class: "badge", x: badgeX + 4.5, y: 1.7 }, words),
    );
  }
  if (isGroup(box)) {
    element.append(
      svg("rect", { class: "toggle-area", x: 2, y: 2, width: 21, height: 21, rx: 5 }),
      svg("path", { class: "toggle", d: box.kind === "frame" ? "M9 10l4 4 4-4" : "M11 8l4 4-4 4" }),
    );
  }
  let left = 8;
  for (const [family, share] of box.mix ?? []) {
    const length = share * (width - 16);
    element.append(
      svg("rect", { class: `mix family-${family}`, x: left, y: height - 6.5, width: length, height: 2.5 }),
    );
    left += length;
  }
  for (const [chipX, chipY, chipWidth, words, value] of box.chips ?? []) {
    element.append(
      svg(
        "rect",
        { class: "chip-box", x: chipX, y: chipY, width: chipWidth, height: 15, rx: 3, "data-value": value },
        svg("title", {}, value),
      ),
      svg("text", { class: "chip", x: chipX + 4.5, y: chipY + 11 }, words),
    );
  }
  for (const [textX, textY, style, words] of box.texts) {
    element.append(svg("text", { class: style, x: textX, y: textY }, words));
  }
  return element;
}

/** @param {Edge} edge */
function tipOf({ value, bus = [value] }) {
  const more = bus.length > MOST_NAMED ? [`and ${bus.length - MOST_NAMED} more`] : [];
  return [...bus.slice(0, MOST_NAMED), ...more].join("\n");
}

/** @param {Edge} edge */
export function edgeElement(edge) {
  const [startX, startY, endX, endY] = edge.ends;
  const target = edge.family === undefined ? { "data-value": edge.value } : { "data-family": edge.family };
  return svg(
    "g",
    { class: edge.bus ? "edge bus" : "edge", ...target },
    svg("title", {}, tipOf(edge)),
    svg("path", { class: "reach", d: edge.path }),
    svg("path", { class: edge.dashed ? "line dashed" : "line", d: edge.path }),
    svg("path", { class: "arrow", d: `M${endX} ${endY}l-3.2-6h6.4z` }),
    edge.label && svg("text", { class: "label", x: startX + 5, y: startY + 11 }, edge.label),
  );
}

/**
 * Any number of boxes and edges as a handful of paths.
 * @param {Box[]} boxes
 * @param {Edge[]} edges
 * @param {Set<number> | null} lit
 */
export function sketch(boxes, edges, lit) {
  /** @type {Map<string, string[]>} */
  const paths = new Map([
    ["frame", []],
    ["line", []],
  ]);
  const add = (/** @type {string} */ classes, /** @type {string} */ path) => {
    const pieces = paths.get(classes);
    if (pieces) pieces.push(path);
    else paths.set(classes, [path]);
  };
  for (const edge of edges)
    add(lit && !(lit.has(edge.from) && lit.has(edge.to)) ? "line dim" : "line", edge.path);
  for (const box of boxes) {
    const [x, y, width, height] = box.area;
    const isDim = lit && box.kind !== "frame" && !lit.has(box.key);
    add(
      box.badge && !isDim ? box.badge[3] : classesOf(box) + (isDim ? " dim" : ""),
      `M${x} ${y}h${width}v${height}h${-width}z`,
    );
  }
  return [...paths].map(([classes, pieces]) =>
    svg("path", {
      ...(classes[0] === "#" ? { fill: classes, stroke: classes } : { class: classes }),
      d: pieces.join(""),
    }),
  );
}
