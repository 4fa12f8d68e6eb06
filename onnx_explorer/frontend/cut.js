/**
 * Which two axes of a tensor are shown, where on the others, and where the reader is in that plane.
 * @import { Axis } from "./types.js"
 */
import { clamp, html } from "./dom.js";

/** What the views of a plane keep for their successors. */
class Spot {
  /** @type {number[] | null} The grid's chosen cell. */
  cursor = null;
  /** Until the reader scrolls, the grid keeps that cell in view. */
  followsCursor = false;
  gridCorner = [0, 0];
  heatmapCorner = [0, 0];
  /** How many cells the heatmap's longer side covers, at most. */
  span = Infinity;
  clips = false;
  firstTile = 0;
  hasOneScale = false;
}

export class Cut {
  /**
   * @param {Axis[]} axes
   * @param {(number | null)[]} shown
   */
  constructor(axes, shown) {
    this.axes = axes;
    this.shown = [...shown];
    this.position = axes.map(() => 0);
    this.spot = new Spot();
  }

  /**
   * The nearest place in a tensor of as many axes, such as one that grows with each pass of a loop.
   * @param {Axis[]} axes
   */
  carriedTo(axes) {
    const cut = new Cut(axes, this.shown);
    cut.position = this.position.map((at, axis) => clamp(at, 0, axes[axis].length - 1));
    const { cursor, followsCursor, clips, hasOneScale } = this.spot;
    Object.assign(cut.spot, { followsCursor, clips, hasOneScale });
    cut.spot.cursor = cursor?.map((at, side) => clamp(at, 0, cut.size[side] - 1)) ?? null;
    return cut;
  }

  /** The numbers of rows and of columns. */
  get size() {
    return this.shown.map((axis) => (axis === null ? 1 : this.axes[axis].length));
  }

  /** As the kernel takes it. */
  get request() {
    return { shown: [...this.shown], position: [...this.position] };
  }

  /**
   * The index in the whole tensor of a position in the slice.
   * @param {number | null} axis
   * @param {number} at
   */
  label(axis, at) {
    return axis === null ? "" : String(this.axes[axis].start + at * this.axes[axis].step);
  }

  /**
   * The user's labels for an axis, if it has any.
   * @param {number | null} axis
   */
  names(axis) {
    return axis === null ? undefined : this.axes[axis].names;
  }

  /**
   * The user's label for a position, or else its index.
   * @param {number | null} axis
   * @param {number} at
   */
  name(axis, at) {
    return this.names(axis)?.[at] ?? this.label(axis, at);
  }

  /**
   * A cell's address, and its labels.
   * @param {number} row
   * @param {number} column
   */
  namedAddress(row, column) {
    const at = (/** @type {number} */ axis) => [row, column][this.shown.indexOf(axis)] ?? this.position[axis];
    const names = this.axes.flatMap(({ names }, axis) => (names ? [`“${names[at(axis)]}”`] : []));
    return [this.address(row, column), names.join(", ")].join(" ").trim();
  }

  /**
   * @param {number} row
   * @param {number} column
   */
  address(row, column) {
    const at = (/** @type {number} */ axis) => [row, column][this.shown.indexOf(axis)] ?? this.position[axis];
    return `[${this.axes.map((_, axis) => this.label(axis, at(axis))).join(", ")}]`;
  }

  /**
   * Menus for the shown axes. Choosing the other menu's axis swaps the two.
   * @param {() => void} changed
   */
  menus(changed) {
    if (this.axes.length < 2) return [];
    return ["Rows", "Columns"].map((label, side) => {
      const options = this.axes.map(({ length, title }, axis) =>
        html(
          "option",
          { value: axis, selected: axis === this.shown[side] && "" },
          `axis ${axis} (${title ? `${title}, ` : ""}${length})`,
        ),
      );
      const change = () => {
        const axis = Number(menu.value);
        if (this.shown[1 - side] === axis) this.shown[1 - side] = this.shown[side];
        this.shown[side] = axis;
        this.spot = new Spot();
        changed();
      };
      const menu = html("select", { "aria-label": label, change }, ...options);
      return html("label", {}, label, menu);
    });
  }

  /**
   * @param {(number | null)[]} without
   * @param {() => void} moved
   */
  sliders(without, moved) {
    return this.axes.flatMap(({ length }, axis) => {
      if (length < 2 || without.includes(axis)) return [];
      const output = html("output", {}, this.name(axis, this.position[axis]));
      const input = () => {
        this.position[axis] = slider.valueAsNumber;
        output.textContent = this.name(axis, this.position[axis]);
        moved();
      };
      const range = { type: "range", min: 0, max: length - 1, value: this.position[axis] };
      const slider = html("input", { ...range, "aria-label": `Position on axis ${axis}`, input });
      return [html("label", { class: "slider" }, `axis ${axis}`, slider, output)];
    });
  }
}
