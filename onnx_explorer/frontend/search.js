/**
 * The search box and its list of hits.
 * @import { Shell } from "./shell.js"
 */
import { Latest } from "./channel.js";
import { grouped, html } from "./dom.js";
import { rowContents } from "./search_row.js";

/**
 * @typedef {object} Hit
 * @property {{node?: string, value?: string, group?: string}} target
 * @property {string} kind Its title.
 * @property {string} name
 * @property {string[]} others Its other texts, such as its note and its module.
 * @property {string[]} matched The parts of its texts that were found.
 * @property {string[]} [nodes] All the nodes of a pattern's match.
 */

export class Search {
  /**
   * @param {Shell} shell
   * @param {() => void} leave Gives the focus back to the graph.
   */
  constructor(shell, leave) {
    this.shell = shell;
    this.leave = leave;
    /** @type {Hit[]} */
    this.hits = [];
    this.total = 0;
    this.current = -1;
    /** The hit to go to first: one inside the group that fills the picture, if there is any. */
    this.nearest = 0;
    this.asPattern = false;
    this.latest = new Latest();
    this.answered = Promise.resolve();
    this.input = html("input", {
      type: "search",
      placeholder: "Name, operator or pattern",
      title: "Words of a name or title, an idiom such as GELU, a pattern such as Relu(Conv(x)), or a regex",
      "aria-label": "Search",
      spellcheck: "false",
      input: () => this.update(),
      focus: () => (this.current < 0 && this.input.value ? this.update() : this.open()),
      blur: () => this.close(),
      keydown: (event) => this.press(event),
    });
    this.status = html("div", { class: "status", role: "status" });
    this.list = html("div", { class: "hits", role: "listbox", tabindex: -1, scroll: () => this.fill() });
    // A click in the list must not take the focus from the box, which would close the list.
    this.popup = html(
      "div",
      { class: "popup", hidden: "", mousedown: (e) => e.preventDefault() },
      this.status,
      this.list,
    );
    this.element = html("div", { class: "search" }, this.input, this.popup);
  }

  /** @param {string} query */
  lookFor(query) {
    this.input.value = query;
    this.input.focus();
    this.update();
  }

  open() {
    this.popup.hidden = !this.input.value.trim();
  }

  close() {
    this.popup.hidden = true;
  }

  update() {
    this.open();
    const isIdle = !this.latest.isRunning;
    const done = this.latest.run(() => this.load(0));
    if (isIdle) this.answered = done;
  }

  fill() {
    const { scrollTop, clientHeight, scrollHeight } = this.list;
    if (
      scrollTop + 2 * clientHeight > scrollHeight &&
      this.hits.length < this.total &&
      !this.latest.isRunning
    ) {
      this.answered = this.latest.run(() => this.load(this.hits.length));
    }
  }

  /**
   * @param {number} start
   * @returns {Promise<void>}
   */
  async load(start) {
    const found = await this.shell.channel
      .request("search", { query: this.input.value, start })
      .catch((error) => ({ hits: [], total: 0, problem: error.message }));
    if (!start) {
      const isNamed = found.hits[0]?.name === this.input.value.trim();
      [this.hits, this.current, this.nearest] = [[], -1, isNamed ? 0 : (found.nearest ?? 0)];
      this.list.replaceChildren();
    }
    for (const hit of /** @type {Hit[]} */ (found.hits)) {
      const index = this.hits.push(hit) - 1;
      const click = () => {
        this.choose(index);
        this.leave();
      };
      this.list.append(html("div", { role: "option", title: hit.name, click }, ...rowContents(hit)));
    }
    [this.total, this.asPattern] = [found.total, found.asPattern];
    this.describe(found.problem);
    if (found.hits.length && this.nearest >= this.hits.length) await this.load(this.hits.length);
  }

  /** @param {string} [problem] */
  describe(problem) {
    const place = this.current < 0 ? "" : `${grouped(this.current + 1)} of `;
    const count = `${place}${grouped(this.total)} ${this.total === 1 ? "match" : "matches"}`;
    this.status.textContent = problem ?? (this.asPattern ? `${count}, as a regular expression` : count);
  }

  /** @param {number} index */
  choose(index) {
    this.list.children[this.current]?.removeAttribute("aria-selected");
    this.current = index;
    const row = /** @type {HTMLElement} */ (this.list.children[index]);
    row.setAttribute("aria-selected", "true");
    this.list.scrollTop = row.offsetTop - this.list.offsetTop - this.list.clientHeight / 2;
    this.describe();
    const { target, nodes } = this.hits[index];
    this.shell.act("select", { ...target, reveal: true });
    if (nodes) this.shell.act("spotlight", { nodes });
  }

  /** @param {KeyboardEvent} event */
  async press(event) {
    const step = { ArrowDown: 1, ArrowUp: -1, Enter: event.shiftKey ? -1 : 1 }[event.key];
    if (event.isComposing || (!step && event.key !== "Escape")) return;
    event.preventDefault();
    event.stopPropagation();
    if (!step) return this.leave();
    this.open();
    await this.answered;
    const count = this.hits.length;
    if (count)
      this.choose(
        this.current < 0 ? Math.min(this.nearest, count - 1) : (this.current + step + count) % count,
      );
  }
}
