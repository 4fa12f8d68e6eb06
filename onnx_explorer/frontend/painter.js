/**
 * Keeps elements only for what is near the view, and a sketch instead when text would be too small to read.
 * @import { Area, Box, Edge, Picture, Selected } from "./types.js"
 * @import { Camera } from "./camera.js"
 */
import { svg } from "./dom.js";
import { boxElement, edgeElement, radiusOf, sketch } from "./shapes.js";

const LEAST_DETAILED_SCALE = 0.3;
const MOST_DETAILED_BOXES = 700;
const SPARE = 0.4; // of the view, painted on each side so that small moves need no work
const RING = 2.5;

/**
 * @param {Area} outer
 * @param {Area} inner
 */
function contains(outer, inner) {
  return [0, 1].every((i) => outer[i] <= inner[i] && inner[i] + inner[i + 2] <= outer[i] + outer[i + 2]);
}

/**
 * Make `layer` hold one element for each of `wanted`, reusing those that it has.
 * @template T
 * @param {SVGElement} layer
 * @param {Map<T, SVGElement>} held
 * @param {T[]} wanted
 * @param {(part: T) => SVGElement} make
 */
function sync(layer, held, wanted, make) {
  const keep = new Set(wanted);
  for (const [part, element] of held) {
    if (!keep.has(part)) {
      element.remove();
      held.delete(part);
    }
  }
  for (const part of wanted) if (!held.has(part)) held.set(part, layer.appendChild(make(part)));
}

export class Painter {
  /** @param {Camera} camera */
  constructor(camera) {
    this.camera = camera;
    this.layers = {
      sketch: svg("g", { class: "sketch" }),
      frames: svg("g"),
      edges: svg("g"),
      boxes: svg("g"),
    };
    this.ring = svg("rect", { class: "ring" });
    this.world = svg(
      "g",
      {},
      this.layers.sketch,
      this.layers.frames,
      this.layers.edges,
      this.ring,
      this.layers.boxes,
    );
    this.element = svg("svg", { class: "drawing" }, this.world);
    /** @type {Map<Box, SVGElement>} */
    this.frames = new Map();
    /** @type {Map<Box, SVGElement>} */
    this.boxes = new Map();
    /** @type {Map<Edge, SVGElement>} */
    this.edges = new Map();
    /** @type {{area: Area, scale: number} | null} */
    this.painted = null;
    /** @type {Set<number> | null} */
    this.lit = null;
  }

  invalidate() {
    this.painted = null;
  }

  /**
   * @param {Picture} picture
   * @param {Selected} selected
   */
  paint(picture, selected) {
    const { x, y, scale, view } = this.camera;
    this.world.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
    const before = this.painted;
    const sameDetail = before && before.scale < LEAST_DETAILED_SCALE === scale < LEAST_DETAILED_SCALE;
    if (before && sameDetail && scale < before.scale * 1.4 && contains(before.area, view)) return;

    const [left, top] = [view[0] - view[2] * SPARE, view[1] - view[3] * SPARE];
    const [right, bottom] = [view[0] + view[2] * (1 + SPARE), view[1] + view[3] * (1 + SPARE)];
    this.painted = { area: [left, top, right - left, bottom - top], scale };
    this.lit = selected.lit && new Set(selected.lit);
    const boxes = picture.boxes.filter(
      ({ area }) =>
        area[0] < right && area[1] < bottom && area[0] + area[2] > left && area[1] + area[3] > top,
    );
    const edges = picture.edges.filter(
      ({ ends, across }) => ends[1] < bottom && ends[3] > top && across[0] < right && across[1] > left,
    );
    const isDetailed = scale >= LEAST_DETAILED_SCALE && boxes.length <= MOST_DETAILED_BOXES;
    const detailed = isDetailed ? boxes : [];
    this.layers.sketch.replaceChildren(...(isDetailed ? [] : sketch(boxes, edges, this.lit)));
    sync(
      this.layers.frames,
      this.frames,
      detailed.filter((box) => box.kind === "frame"),
      boxElement,
    );
    sync(
      this.layers.boxes,
      this.boxes,
      detailed.filter((box) => box.kind !== "frame"),
      boxElement,
    );
    sync(this.layers.edges, this.edges, isDetailed ? edges : [], edgeElement);
    this.mark(picture, selected);
  }

  /**
   * @param {Picture} picture
   * @param {Selected} selected
   */
  mark(picture, { key, value }) {
    const lit = this.lit;
    for (const [box, element] of [...this.boxes, ...this.frames]) {
      element.classList.toggle("dim", lit !== null && box.kind !== "frame" && !lit.has(box.key));
      element.classList.toggle("selected", box.key === key);
      element.classList.toggle("spotlit", key === null && lit?.has(box.key) === true);
    }
    let isEdgeSelected = false;
    for (const [edge, element] of this.edges) {
      const carries = value !== null && (edge.bus ?? [edge.value]).includes(value);
      const isNear = value === null ? edge.from === key || edge.to === key : carries;
      isEdgeSelected ||= carries;
      element.classList.toggle("near", isNear);
      element.classList.toggle("dim", lit !== null && !(lit.has(edge.from) && lit.has(edge.to)));
      // Edges share stretches of a bus, so a highlighted one must lie on top.
      if (isNear) this.layers.edges.append(element);
    }
    const box = picture.boxes.find((each) => each.key === key);
    const isRinged = box && !(isEdgeSelected && (box.kind === "node" || box.kind === "group"));
    this.ring.style.display = isRinged ? "" : "none";
    if (!box) return;
    const [x, y, width, height] = box.area;
    const sides = {
      x: x - RING,
      y: y - RING,
      width: width + 2 * RING,
      height: height + 2 * RING,
      rx: radiusOf(box) + RING,
    };
    for (const [name, size] of Object.entries(sides)) this.ring.setAttribute(name, String(size));
  }
}
