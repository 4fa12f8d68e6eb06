/**
 * Stands in for the kernel in an exported page, answering from what viewer/export.py worked out.
 * @import { Hit } from "./search.js"
 * @import { Rules } from "./search_passes.js"
 * @import { Host, Picture } from "./types.js"
 */
import { mount as mountExplorer } from "./explorer.js";
import { search } from "./search_passes.js";

const FOOTER = 44;
const OVERVIEW = 0;

/**
 * A `selection` is a position in `selections`.
 * @typedef {object} Contents
 * @property {Record<number, Picture>} scenes What each group looks like from inside, by key.
 * @property {{key: number | null, value: string | null, panel: string}[]} selections All that can be selected.
 * @property {[id: string, selection: number][]} nodes
 * @property {[id: string, selection: number][]} values
 * @property {[parent: number | null, selection: number][]} items By key.
 * @property {number} start The first selection.
 * @property {{focus: number, key: number | null} | null} place Where the exported explorer was, if it was one.
 * @property {Rules} search
 */

class Answers {
  /** @param {Contents} contents */
  constructor(contents) {
    this.contents = contents;
    this.nodes = new Map(contents.nodes);
    this.values = new Map(contents.values);
    this.groups = new Map(contents.search.groups);
    this.twins = new Map(contents.search.twins.flatMap((keys) => keys.map((key) => [key, keys])));
    this.focus = 0;
    this.selection = OVERVIEW;
    /** @type {number | null} The selection's box. */
    this.key = null;
    /** @type {(number | null)[] | null} */
    this.spotlit = null;
    this.reveals = 0;
    this.reset();
  }

  reset() {
    const { start, place } = this.contents;
    this.focus = place?.focus ?? 0;
    this.choose(start, place?.key);
    if (!place) this.reveal(this.key);
  }

  /**
   * The box on screen that stands for an item: itself, or the group around it.
   * @param {number | null} key
   */
  visible(key) {
    const shown = new Set(this.contents.scenes[this.focus].boxes.map((box) => box.key));
    let at = key;
    while (at !== null && !shown.has(at)) at = this.contents.items[at][0];
    return at;
  }

  /** @param {number | null} key */
  reveal(key) {
    if (key === null) return;
    if (this.visible(key) !== key) this.focus = this.contents.items[key][0] ?? 0;
    this.reveals++;
  }

  /** @param {number | null} key An item, and the groups around it. */
  wayOut(key) {
    const way = [];
    for (let at = key; at !== null; at = this.contents.items[at][0]) way.push(at);
    return way;
  }

  /** A function's node has a box under each call. This is the one nearest to where the user is. */
  boxOf(selection = OVERVIEW) {
    const { key } = this.contents.selections[selection];
    const twins = key !== null && this.twins.get(key);
    if (!twins) return key;
    const fromSelection = this.wayOut(this.key);
    for (const group of fromSelection.includes(this.focus) ? fromSelection : this.wayOut(this.focus)) {
      const twin = twins.find((each) => this.wayOut(each).includes(group));
      if (twin !== undefined && group !== 0) return twin;
    }
    return key;
  }

  /** @param {Hit} hit */
  isInFocus({ target: { node, value = "", group } }) {
    const selection = node ? this.nodes.get(node) : this.values.get(value);
    const key = group ? this.groups.get(group) : this.boxOf(selection);
    return this.focus === 0 || this.wayOut(key ?? null).includes(this.focus, 1);
  }

  /**
   * @param {number} selection
   * @param {number | null} key
   */
  choose(selection = OVERVIEW, key = this.boxOf(selection)) {
    this.selection = selection;
    this.key = key;
    this.spotlit = null;
  }

  /** @param {{key?: number, node?: string, value?: string, group?: string, reveal?: boolean}} what */
  select({ group = "", key = this.groups.get(group), node, value, reveal = false }) {
    if (key !== undefined) this.choose(this.contents.items[key][1], key);
    else if (node) this.choose(this.nodes.get(node));
    else if (value) this.choose(this.values.get(value));
    else this.choose(OVERVIEW);
    if (reveal) this.reveal(this.key);
  }

  /** @param {{key: number}} group */
  step({ key }) {
    if (key in this.contents.scenes) this.focus = key;
  }

  /**
   * Only a family of inputs or outputs is on screen while it is the focus: its scene is its parent's, with it open.
   * @param {{key: number}} group
   */
  toggle({ key }) {
    this.step({ key: key === this.focus ? (this.contents.items[key][0] ?? 0) : key });
  }

  /** @param {{nodes: string[]}} what */
  spotlight({ nodes }) {
    this.spotlit = nodes.map((id) => this.boxOf(this.nodes.get(id)));
    this.reveal(this.spotlit.at(-1) ?? null);
  }

  get state() {
    const { value, panel } = this.contents.selections[this.selection];
    return {
      _picture: JSON.stringify({ ...this.contents.scenes[this.focus], fold: true, framing: this.focus }),
      _selection: {
        key: this.visible(this.key),
        value,
        isEmpty: this.selection === OVERVIEW,
        directions: [],
        lit: this.spotlit?.map((key) => this.visible(key)) ?? null,
        reveal: this.reveals,
        panel,
      },
    };
  }
}

/**
 * @param {Host} page
 * @param {HTMLElement} element
 */
export function mount(page, element) {
  const answers = new Answers(page.get("contents"));
  const events = new EventTarget();
  const emit = (/** @type {string} */ name, detail = {}) =>
    events.dispatchEvent(new CustomEvent(name, { detail }));
  /** @type {Record<string, any>} */
  const state = { _bundle: page.get("_bundle"), height: innerHeight - FOOTER, ...answers.state };
  /** @type {Record<string, (values: any) => unknown>} */
  const methods = {
    select: (values) => answers.select(values),
    step: (values) => answers.step(values),
    reset: () => answers.reset(),
    toggle: (values) => answers.toggle(values),
    spotlight: (values) => answers.spotlight(values),
    search: ({ query, start }) =>
      search(answers.contents.search, query, start, (hit) => answers.isInFocus(hit)),
  };
  /** @param {any} request */
  const answer = ({ id, method, arguments: values }) => {
    try {
      const result = methods[method]?.(values);
      Object.assign(state, answers.state);
      emit("change:_selection");
      emit("msg:custom", { id, result });
    } catch (error) {
      emit("msg:custom", { id, error: /** @type {Error} */ (error).message });
    }
  };
  addEventListener("resize", () => {
    state.height = innerHeight - FOOTER;
    emit("change:height");
  });
  return mountExplorer(
    {
      get: (name) => state[name],
      on: (name, listener) =>
        events.addEventListener(name, (event) => listener(/** @type {CustomEvent} */ (event).detail)),
      off: () => {},
      send: (request) => queueMicrotask(() => answer(request)),
    },
    element,
  );
}
