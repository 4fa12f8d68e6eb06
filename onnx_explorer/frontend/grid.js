/**
 * Exact values in a table that scrolls through any size. Only the visible cells are fetched.
 * @import { Cut } from "./cut.js"
 * @import { Ask } from "./tensor.js"
 */
import { Latest } from "./channel.js";
import { clamp, grouped, hasFocus, html, innerSize } from "./dom.js";
import { ARROWS } from "./keys.js";

const ROW = 20;
const CHARACTER = 6.7;
const PADDING = 12;
const MOST = [100, 40]; // rows and columns in one request
const LONGEST_SCROLL = 1e6; // pixels; browsers cap an element's size, so past this the bar is only a proportion

/**
 * In a monospaced font, East Asian characters and emoji are up to twice as wide as others.
 * @param {string} words
 */
function widthOf(words) {
  return (words.length + (words.match(/[\u2e80-\ud7a3\uff00-\uff60]/g)?.length ?? 0)) * CHARACTER;
}

export class Grid {
  /**
   * @param {Cut} cut
   * @param {Ask} ask
   */
  constructor(cut, ask) {
    this.cut = cut;
    this.ask = ask;
    this.latest = new Latest();
    this.spot = cut.spot;
    this.columnWidth = 3 * CHARACTER + PADDING;
    /** Where this class last put the scroll bars, to tell that from the user's scrolling. */
    this.scrolled = [0, 0];
    this.table = html("table", { click: (event) => this.click(event.target) });
    this.spacer = html("div", { class: "travel" }, html("div", { class: "window" }, this.table));
    this.scroller = html(
      "div",
      {
        class: "grid",
        tabindex: 0,
        "aria-label": "Values",
        scroll: () => this.scroll(),
        keydown: (e) => this.press(e),
      },
      this.spacer,
    );
    this.scroller.style.setProperty("--rows", String(cut.size[0] + 1));
    this.scroller.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    // The scroll bars that come with the focus take room from the cells.
    this.scroller.addEventListener("focus", () => this.spot.followsCursor && this.refresh());
    this.readout = html("div", { class: "readout" });
    this.element = html("div", {}, this.scroller, this.readout);
  }

  get headWidth() {
    const [axis] = this.cut.shown;
    const heads = this.cut.names(axis) ?? [0, this.cut.size[0] - 1].map((at) => this.cut.label(axis, at));
    return heads.reduce((most, each) => Math.max(most, widthOf(each)), 0) + PADDING;
  }

  /** How many whole rows and columns fit. */
  get room() {
    const [height, width] = innerSize(this.scroller);
    const fitting = [height / ROW - 1, (width - this.headWidth) / this.columnWidth];
    return fitting.map((count, side) => clamp(Math.floor(count), 1, MOST[side] - 1));
  }

  /** The last corner that still fills the table. */
  get last() {
    const room = this.room;
    return this.cut.size.map((size, side) => Math.max(0, size - room[side]));
  }

  /** The distance that each scroll bar covers. */
  get travel() {
    return this.last.map((last, side) => Math.min(LONGEST_SCROLL, last * (side ? this.columnWidth : ROW)));
  }

  /** @param {number[]} corner */
  moveTo(corner) {
    const { last, travel, scroller } = this;
    this.spot.gridCorner = corner.map((at, side) => clamp(at, 0, last[side]));
    this.spacer.style.setProperty("--down", `${travel[0]}px`);
    this.spacer.style.setProperty("--across", `${travel[1]}px`);
    [scroller.scrollTop, scroller.scrollLeft] = this.spot.gridCorner.map(
      (at, side) => (at / (last[side] || 1)) * travel[side],
    );
    this.scrolled = [scroller.scrollTop, scroller.scrollLeft];
    this.latest.run(() => this.load());
  }

  refresh() {
    const { cursor, followsCursor, gridCorner } = this.spot;
    if (!cursor || !followsCursor) return this.moveTo(gridCorner);
    const { room } = this;
    const isInView = cursor.every((at, side) => at >= gridCorner[side] && at < gridCorner[side] + room[side]);
    this.goTo(cursor, !isInView);
  }

  scroll() {
    const { last, travel } = this;
    const now = [this.scroller.scrollTop, this.scroller.scrollLeft];
    if (now.every((at, side) => at === this.scrolled[side])) return;
    this.spot.followsCursor = false;
    this.spot.gridCorner = now.map((at, side) =>
      at === this.scrolled[side]
        ? this.spot.gridCorner[side]
        : Math.round(clamp(at / (travel[side] || 1), 0, 1) * last[side]),
    );
    this.scrolled = now;
    this.latest.run(() => this.load());
  }

  /** @param {WheelEvent} event */
  wheel(event) {
    if (!hasFocus(this.scroller) || !this.travel.includes(LONGEST_SCROLL)) return;
    event.preventDefault();
    this.spot.followsCursor = false;
    const steps = [event.deltaY / ROW, event.deltaX / this.columnWidth].map(
      (by) => Math.sign(by) * Math.ceil(Math.abs(by)),
    );
    this.moveTo(this.spot.gridCorner.map((at, side) => at + steps[side]));
  }

  /**
   * @param {number[]} cell
   * @param {boolean} centred
   */
  goTo(cell, centred) {
    const { room } = this;
    const cursor = cell.map((at, side) => clamp(at, 0, this.cut.size[side] - 1));
    Object.assign(this.spot, { cursor, followsCursor: true });
    const near = (/** @type {number} */ at, /** @type {number} */ side) =>
      clamp(this.spot.gridCorner[side], at - room[side] + 1, at);
    this.moveTo(cursor.map((at, side) => (centred ? at - Math.floor(room[side] / 2) : near(at, side))));
  }

  /** @param {Element} target */
  click(target) {
    const cell = target.closest("td")?.dataset.cell;
    if (cell) this.goTo(cell.split(",").map(Number), false);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const page = this.room[0];
    const pages = {
      PageDown: [0, page],
      PageUp: [0, -page],
      Home: [-Infinity, -Infinity],
      End: [Infinity, Infinity],
    };
    const step = ARROWS[event.key] ?? /** @type {Record<string, number[]>} */ (pages)[event.key];
    if (!step) return;
    event.preventDefault();
    const [row, column] = this.spot.cursor ?? this.spot.gridCorner;
    this.goTo([row + step[1], column + step[0]], false);
  }

  /**
   * The scroll bars come only with the focus, so a part of the table could pass for the whole.
   * @param {number[]} shown rows and columns
   */
  extent(shown) {
    const parts = ["rows", "columns"].flatMap((noun, side) =>
      shown[side] < this.cut.size[side] ? [`${shown[side]} of ${grouped(this.cut.size[side])} ${noun}`] : [],
    );
    return parts.length ? html("span", { class: "extent" }, `${parts.join(", ")}. Click to scroll.`) : "";
  }

  async load() {
    const { cut } = this;
    const { cursor } = this.spot;
    const [[top, left], [rows, columns]] = [this.spot.gridCorner, this.room];
    const [request, address] = [cut.request, cursor && cut.namedAddress(cursor[0], cursor[1])];
    // Whole cells only: a number cut off at the edge would read as another number.
    /** @type {string[][]} */
    const cells = await this.ask("cells", { ...request, area: [top, left, rows, columns] });
    const labels = cells[0].map((_, column) => cut.name(cut.shown[1], left + column));
    const needed = Math.max(...[...labels, ...cells.flat()].map(widthOf)) + PADDING;
    if (needed > this.columnWidth) {
      // Columns only widen, so that no value is cut off and scrolling does not jitter.
      this.columnWidth = needed;
      return this.refresh();
    }
    const head = html("tr", {}, html("th"), ...labels.map((label) => html("th", {}, label)));
    const body = cells.map((line, down) => {
      const row = top + down;
      const values = line.map((words, across) => {
        const cell = `${row},${left + across}`;
        const isSpecial = /^[^'b]*(NaN|inf)/.test(words);
        return html(
          "td",
          { class: isSpecial && "alarming", "data-cell": cell, "aria-selected": cell === String(cursor) },
          words,
        );
      });
      return html("tr", {}, html("th", {}, cut.name(cut.shown[0], row)), ...values);
    });
    this.table.style.setProperty("--head", `${this.headWidth}px`);
    this.table.style.setProperty("--column", `${this.columnWidth}px`);
    this.table.replaceChildren(head, ...body);
    if (!cursor) return this.readout.replaceChildren(this.extent([cells.length, labels.length]));
    const [[whole]] = await this.ask("cells", { ...request, area: [...cursor, 1, 1] });
    this.readout.textContent = `${address} = ${whole}`;
  }
}
