/**
 * The graph itself: camera, painter and minimap, with the pointer and keys that drive them.
 * @import { Area, Box, Picture, Selected } from "./types.js"
 * @import { Shell } from "./shell.js"
 */
import { Camera } from "./camera.js";
import { html, iconButton } from "./dom.js";
import { follow } from "./gestures.js";
import { ARROWS, firstIn, frameAround, isAt, lowestIn, neighbour } from "./keys.js";
import { Minimap } from "./minimap.js";
import { Painter } from "./painter.js";
import { Pins } from "./pins.js";
import { isGroup } from "./shapes.js";

const ZOOM_STEP = 1.3;
const PAN_STEP = 80;
const PAGE_OVERLAP = 60;
const TITLE_HEIGHT = 24;

export class Stage {
  /**
   * @param {Shell} shell
   * @param {Picture} picture
   * @param {Selected} selected
   */
  constructor(shell, picture, selected) {
    this.shell = shell;
    this.picture = picture;
    this.selected = selected;
    this.frame = 0;
    /** @type {number | null} The box that must stay in place when the picture next changes. */
    this.anchor = null;
    /** @type {{key: number} | null} Where the arrows have got to, while the kernel has yet to hear of it. */
    this.ahead = null;
    /** @type {Promise<unknown>} Ends when the keys pressed so far have had their turn. */
    this.turns = Promise.resolve();
    this.wasToggleClicked = false;
    const camera = new Camera(() => this.repaint());
    this.camera = camera;
    this.painter = new Painter(camera);
    this.pins = new Pins(camera);
    this.minimap = new Minimap(camera);
    this.surface = html(
      "div",
      { class: "surface", tabindex: 0, role: "application", "aria-label": "Model graph" },
      this.painter.element,
      this.pins.element,
    );
    const zooming = html(
      "div",
      { class: "zooming" },
      iconButton("plus", "Zoom in", () => camera.zoom(ZOOM_STEP)),
      iconButton("minus", "Zoom out", () => camera.zoom(1 / ZOOM_STEP)),
      iconButton("fit", "Fit", () => camera.fit()),
    );
    // These have keys of their own, so Tab goes straight on to the panel.
    for (const button of zooming.querySelectorAll("button")) button.tabIndex = -1;
    this.element = html("div", { class: "stage" }, this.surface, zooming, this.minimap.element);
    follow(this.surface, {
      pan: (dx, dy) => camera.pan(dx, dy),
      zoom: (factor, x, y) => camera.zoom(factor, x, y),
      click: (x, y, target, event) => this.click(x, y, target, event),
    });
    this.setSize();
    const resizes = new ResizeObserver(([entry]) => this.resize(entry.contentRect));
    resizes.observe(this.surface);
    shell.lifetime.signal.addEventListener("abort", () => resizes.disconnect());
  }

  get isLaidOut() {
    return this.camera.screen.width > 0;
  }

  /** @returns {Selected} The selection as it is drawn. */
  get marked() {
    return this.ahead ? { ...this.selected, key: this.ahead.key, value: null } : this.selected;
  }

  setSize() {
    this.camera.picture = {
      width: Math.max(1, this.picture.width),
      height: Math.max(1, this.picture.height),
    };
  }

  /** @param {number | null} key */
  box(key) {
    return this.picture.boxes.find((box) => box.key === key);
  }

  /** @param {{width: number, height: number}} size */
  resize({ width, height }) {
    if (!width) return;
    const { camera, isLaidOut } = this;
    const before = camera.screen;
    camera.screen = { width, height };
    if (camera.isUntouched) this.reframe();
    else camera.pan((width - before.width) / 2, 0);
    if (!isLaidOut) this.revealSelected();
    this.paint();
    this.shell.settle();
  }

  focus() {
    this.surface.focus({ preventScroll: true });
  }

  /**
   * Where across an area its topmost box is.
   * @param {Area} area
   */
  startOf(area) {
    const [x, , width] = firstIn(this.picture, area)?.area ?? area;
    return x + width / 2;
  }

  reframe() {
    this.camera.frame(this.startOf([0, 0, this.picture.width, this.picture.height]));
  }

  async reset() {
    await this.shell.act("reset");
    this.reframe();
    this.revealSelected();
  }

  /** @param {Box | undefined} box */
  reveal(box) {
    if (box && this.isLaidOut) this.camera.reveal(box.area, this.startOf(box.area));
  }

  revealSelected() {
    this.reveal(this.box(this.selected.key ?? this.selected.lit?.at(-1) ?? null));
  }

  /**
   * @param {Picture} picture
   * @param {Selected} selected
   */
  show(picture, selected) {
    const [before, was] = [this.picture, this.selected];
    const isEdited = picture.edition !== before.edition;
    const carried = new Map(picture.carried);
    const anchor = isEdited ? this.steadiest(carried) : (this.anchor ?? was.key);
    const from = this.box(anchor);
    [this.picture, this.selected] = [picture, selected];
    this.setSize();
    this.painter.invalidate();
    const to = this.box(isEdited ? (carried.get(anchor ?? -1) ?? null) : anchor);
    if (picture.framing !== before.framing || (isEdited && !to)) {
      this.reframe();
      const steppedOutOf = before.trail[picture.trail.length];
      if (steppedOutOf) this.reveal(this.box(steppedOutOf[0]));
    } else if (from && to && String(from.area) !== String(to.area)) {
      const { scale } = this.camera;
      this.camera.pan((from.area[0] - to.area[0]) * scale, (from.area[1] - to.area[1]) * scale);
      if (this.anchor !== null) this.reveal(to);
    }
    if (selected.reveal !== was.reveal) this.revealSelected();
    this.repaint();
  }

  /**
   * The box that stays in place through an edit: the selected one, or else that nearest the middle.
   * @param {Map<number, number>} carried
   */
  steadiest(carried) {
    const { view } = this.camera;
    const distance = (/** @type {Box} */ { key, area: [x, y, width] }) => {
      if (key === this.selected.key && isAt({ area: view }, x + width / 2, y)) return 0;
      return Math.hypot(x + width / 2 - view[0] - view[2] / 2, y - view[1] - view[3] / 2);
    };
    const kept = this.picture.boxes.filter((box) => carried.has(box.key));
    return kept.sort((one, other) => distance(one) - distance(other)).at(0)?.key ?? null;
  }

  repaint() {
    this.frame ||= requestAnimationFrame(() => this.paint());
  }

  paint() {
    cancelAnimationFrame(this.frame);
    this.frame = 0;
    if (!this.isLaidOut) return;
    this.painter.paint(this.picture, this.marked);
    this.pins.paint(this.picture, this.marked.key);
    this.minimap.paint(this.picture);
  }

  /**
   * @param {"toggle" | "step" | "expand"} method
   * @param {number} key
   */
  async change(method, key) {
    this.anchor = key;
    await this.shell.act(method, { key });
    this.anchor = null;
  }

  /**
   * @param {number} x
   * @param {number} y
   * @param {Element} target
   * @param {MouseEvent} event
   */
  click(x, y, target, event) {
    // The first click on a toggle moved the picture, so a second one would land on something else.
    if (event.detail > 1 && this.wasToggleClicked) return;
    const point = this.camera.toPicture(x, y);
    const pin = target.getAttribute("data-pin");
    const box = pin ? this.box(Number(pin)) : this.picture.boxes.findLast((each) => isAt(each, ...point));
    const value = target.closest("[data-value]")?.getAttribute("data-value");
    const isToggle = target.classList.contains("toggle-area");
    this.wasToggleClicked = isToggle;
    const family = target.closest("[data-family]")?.getAttribute("data-family");
    if (family) {
      this.shell.act("select", { key: Number(family) });
    } else if (box && isGroup(box) && (isToggle ? event.detail < 2 : event.detail === 2 && !value)) {
      this.change(event.shiftKey ? "step" : "toggle", box.key);
    } else if (event.detail < 2) {
      // The empty inside of a frame is background; its title selects it.
      const isBackground = !box || (box.kind === "frame" && !pin && point[1] > box.area[1] + TITLE_HEIGHT);
      this.shell.act("select", value ? { value } : isBackground ? {} : { key: box.key });
    }
  }

  /**
   * @param {KeyboardEvent} event
   * @returns {(() => unknown) | undefined}
   */
  actionFor({ key, shiftKey }) {
    const { camera, picture, shell } = this;
    const page = camera.screen.height - PAGE_OVERLAP;
    const toggle = () =>
      this.inTurn((box) => box && isGroup(box) && this.change(shiftKey ? "step" : "toggle", box.key));
    const arrow = ARROWS[key];
    if (arrow && shiftKey) return () => camera.pan(-arrow[0] * PAN_STEP, -arrow[1] * PAN_STEP);
    if (arrow) return () => this.inTurn((box) => this.walk(box, arrow));
    return {
      "+": () => camera.zoom(ZOOM_STEP),
      "=": () => camera.zoom(ZOOM_STEP),
      "-": () => camera.zoom(1 / ZOOM_STEP),
      0: () => camera.fit(),
      Home: () => this.reset(),
      PageUp: () => camera.pan(0, page),
      PageDown: () => camera.pan(0, -page),
      End: () => this.reveal(lowestIn(picture)),
      Enter: toggle,
      " ": toggle,
      Backspace: () => this.inTurn((box) => this.goOutOf(box)),
      Escape: () => shell.act("select"),
    }[key];
  }

  /**
   * A key that is pressed while a group opens is meant for the picture that comes of it.
   * @param {(marked: Box | undefined) => unknown} action The next one waits for what it returns.
   */
  inTurn(action) {
    this.turns = this.turns.then(() => action(this.box(this.marked.key)));
  }

  /**
   * @param {Box | undefined} from
   * @param {[number, number]} direction
   */
  walk(from, direction) {
    const { picture, camera } = this;
    if (from) this.goTo(neighbour(picture, from, direction));
    else this.goTo(firstIn(picture, camera.view) ?? picture.boxes[0]);
  }

  /** @param {Box | undefined} box */
  async goOutOf(box) {
    const frame = box && frameAround(this.picture, box);
    const outer = this.picture.trail.at(-2);
    if (frame) this.goTo(frame);
    else if (outer) await this.shell.act("step", { key: outer[0] });
  }

  /**
   * Marks a box at once, so that the next key starts from it however slowly the kernel answers.
   * @param {Box | undefined} box
   */
  async goTo(box) {
    if (!box) return;
    const step = { key: box.key };
    this.markAhead(step);
    this.reveal(box);
    await this.shell.act("select", step);
    if (this.ahead === step) this.markAhead(null);
  }

  /** @param {{key: number} | null} step */
  markAhead(step) {
    this.ahead = step;
    this.painter.invalidate();
    this.repaint();
  }
}
