/**
 * Stands in for the kernel in an exported page, answering from what viewer/export.py worked out.
 * @import { Host, Picture } from "./types.js"
 */
import { mount as mountExplorer } from "./explorer.js";

const HITS_PER_PAGE = 50;
const FOOTER = 44;

/**
 * An address is `node:ID`, `value:ID`, `group:KEY`, or empty for the overview.
 * @typedef {object} Contents
 * @property {Record<number, Picture>} scenes What each group looks like from inside.
 * @property {Record<string, string>} panels By address.
 * @property {Record<string, number>} homes The box that shows each address.
 * @property {[parent: number | null, address: string][]} items By key.
 * @property {[address: string, kind: string, name: string][]} names
 * @property {string} start
 */

class Answers {
  /** @param {Contents} contents */
  constructor(contents) {
    this.contents = contents;
    this.focus = 0;
    this.address = "";
    /** @type {number | null} */
    this.key = null;
    /** @type {number[] | null} */
    this.spotlit = null;
    this.reveals = 0;
    this.choose(contents.start, true);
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

  /**
   * @param {string} address
   * @param {boolean} reveal
   */
  choose(address, reveal) {
    [this.address, this.key, this.spotlit] = [address, this.contents.homes[address] ?? null, null];
    if (reveal) this.reveal(this.key);
  }

  /** @param {{key?: number, node?: string, value?: string, reveal?: boolean}} what */
  select({ key, node, value, reveal = false }) {
    if (key === undefined) return this.choose(node ? `node:${node}` : value ? `value:${value}` : "", reveal);
    [this.address, this.key, this.spotlit] = [this.contents.items[key][1], key, null];
  }

  /** @param {{key: number}} group */
  step({ key }) {
    if (key in this.contents.scenes) this.focus = key;
  }

  /** @param {{nodes: string[]}} what */
  spotlight({ nodes }) {
    this.spotlit = nodes.map((id) => this.contents.homes[`node:${id}`]);
    this.reveal(this.spotlit.at(-1) ?? null);
  }

  /** @param {{query: string, start: number}} what */
  search({ query, start }) {
    const { names } = this.contents;
    const words = query.trim().toLowerCase();
    let found = names.filter(([, kind]) => kind !== "value" && kind.toLowerCase() === words);
    if (words && !found.length)
      found = names.filter(([, kind, name]) =>
        `${name}\n${kind === "value" ? "" : kind}`.toLowerCase().includes(words),
      );
    const asPattern = Boolean(words) && !found.length;
    if (asPattern) {
      const pattern = new RegExp(query.trim(), "i");
      found = names.filter(([, kind, name]) => pattern.test(name) || pattern.test(kind));
    }
    const hits = found.slice(start, start + HITS_PER_PAGE).map(([address, kind, name]) => {
      const at = address.indexOf(":");
      return { target: { [address.slice(0, at)]: address.slice(at + 1) }, kind, name };
    });
    return { hits, total: found.length, asPattern: asPattern && found.length > 0 };
  }

  get state() {
    const { address, contents } = this;
    return {
      _picture: JSON.stringify({ ...contents.scenes[this.focus], fold: true, framing: this.focus }),
      _selection: {
        key: this.visible(this.key),
        value: address.startsWith("value:") ? address.slice(6) : null,
        isEmpty: !address,
        directions: [],
        lit: this.spotlit?.map((key) => this.visible(key)) ?? null,
        reveal: this.reveals,
        panel: contents.panels[address],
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
    toggle: (values) => answers.step(values),
    spotlight: (values) => answers.spotlight(values),
    search: (values) => answers.search(values),
  };
  /** @param {any} request */
  const answer = ({ id, method, arguments: values }) => {
    try {
      const result = methods[method]?.(values);
      Object.assign(state, answers.state);
      emit("change:_selection");
      emit("msg:custom", { id, result });
    } catch (error) {
      emit("msg:custom", { id, error: String(error) });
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
