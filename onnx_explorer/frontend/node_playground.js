/**
 * The playground of a node, which lies over the explorer until it is closed.
 * @import { Host, Selected } from "./types.js"
 * @import { Shell } from "./shell.js"
 */
import { html } from "./dom.js";
import { mount as mountForm } from "./form.js";

const FORM_HEADING = 86;
const LEAST_HEIGHT = 200;

/**
 * The explorer's host, as the playground's own widget would be: its traits are part of the selection,
 * and its requests go inside the explorer's.
 * @param {Host} host
 * @param {() => Record<string, unknown>} traits
 * @returns {Host}
 */
function innerHost(host, traits) {
  /** @param {string} event */
  const outer = (event) => (event.replace("change:", "") in traits() ? "change:_selection" : event);
  return {
    get: (name) => traits()[name] ?? host.get(name),
    on: (event, listener) => host.on(outer(event), listener),
    off: (event, listener) => host.off(outer(event), listener),
    send: (/** @type {{id?: string, method?: string}} */ message) => {
      const { id, ...request } = message;
      host.send(request.method ? { id, method: "playground", arguments: request } : message);
    },
  };
}

export class NodePlayground {
  /**
   * @param {Shell} shell
   * @param {HTMLElement[]} covered What must not be reached meanwhile.
   * @param {() => void} leave Takes the focus back.
   */
  constructor(shell, covered, leave) {
    this.shell = shell;
    this.covered = covered;
    this.leave = leave;
    /** @type {Record<string, unknown>} The last that the kernel sent. */
    this.traits = {};
    this.height = 0;
    /** @type {(() => void) | null} */
    this.unmount = null;
    const click = () => shell.act("close_playground");
    this.back = html("button", { click }, "‹ Back to the graph");
    this.origin = html("div", { class: "ox-card" });
    this.place = html("div", { class: "playground-place" });
    this.element = html(
      "div",
      { class: "node-playground scroller", hidden: "", role: "region", "aria-label": "Playground" },
      html("div", { class: "playground-bar" }, this.back, this.origin),
      this.place,
    );
    // The form keeps its keys to itself, so this one is taken on the way down.
    this.element.addEventListener("keydown", ({ key }) => key === "Escape" && click(), true);
    shell.lifetime.signal.addEventListener("abort", () => this.unmount?.());
  }

  get isOpen() {
    return this.unmount !== null;
  }

  /** @param {Selected["playground"]} playground */
  show(playground) {
    if (playground) this.traits = playground;
    if (Boolean(playground) === this.isOpen) return;
    const hadFocus = this.shell.root.matches(":focus-within");
    this.element.hidden = !playground;
    for (const each of this.covered) each.inert = Boolean(playground);
    if (playground) {
      this.origin.innerHTML = playground.origin;
      this.height = Math.max(LEAST_HEIGHT, this.element.clientHeight - this.place.offsetTop - FORM_HEADING);
      this.unmount = mountForm(
        innerHost(this.shell.host, () => ({ ...this.traits, height: this.height })),
        this.place,
      );
      if (hadFocus) this.back.focus({ preventScroll: true });
    } else {
      this.unmount?.();
      this.unmount = null;
      if (hadFocus) this.leave();
    }
  }
}
