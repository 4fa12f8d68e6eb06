/**
 * What every widget has around its content: a shadow root, the channel, and a place for notices.
 * @import { Host } from "./types.js"
 */
import { Channel } from "./channel.js";
import { html } from "./dom.js";
import { holdFocus, passToNotebook } from "./focus.js";

const TROUBLES = {
  "": "",
  slow: "Waiting for the kernel, which is busy…",
  gone: "The kernel was restarted or closed. Run the cell again to explore further.",
};
const NOTICE_TIME = 7000;

export class Shell {
  /**
   * @param {Host} host
   * @param {HTMLElement} element
   */
  constructor(host, element) {
    this.host = host;
    this.element = element;
    this.lifetime = new AbortController();
    this.channel = new Channel(host, () => this.settle());
    this.notice = html("div", { class: "notice", role: "status" });
    this.root = html("div", { class: "shell" }, this.notice);
    holdFocus(this.root);
    this.root.addEventListener("keydown", (event) => passToNotebook(event, element));
    this.error = "";
    this.errorTimer = 0;
    this.frame = 0;
    /** Other work that must end before the view counts as ready. */
    this.isWaiting = () => false;
    // While the focus is in here, JupyterLab must not take "a" or "d d" as its own shortcuts.
    const holder = html("div", { "data-lm-suppress-shortcuts": "true" });
    holder.attachShadow({ mode: "open" }).append(html("style", {}, host.get("_bundle").style), this.root);
    element.style.width = "100%";
    element.append(holder);
    this.watch("height", () => this.root.style.setProperty("--height", `${host.get("height")}px`));
  }

  /**
   * Calls `listener` now, and whenever Python changes the trait.
   * @param {string} trait
   * @param {() => void} listener
   */
  watch(trait, listener) {
    const follow = () => {
      listener();
      this.settle();
    };
    this.host.on(`change:${trait}`, follow);
    this.lifetime.signal.addEventListener("abort", () => this.host.off(`change:${trait}`, follow));
    follow();
  }

  /**
   * A request whose failure is shown as a notice.
   * @param {string} method
   * @param {object} values
   */
  act(method, values = {}) {
    return this.channel.request(method, values).catch((error) => this.complain(error));
  }

  /** @param {Error} error */
  complain(error) {
    this.error = error.message;
    window.clearTimeout(this.errorTimer);
    this.errorTimer = window.setTimeout(() => {
      this.error = "";
      this.notice.textContent = TROUBLES[this.channel.trouble];
    }, NOTICE_TIME);
    this.settle();
  }

  /** Busy now, and ready once nothing is awaited and the next frame has been painted. */
  settle() {
    this.notice.textContent = TROUBLES[this.channel.trouble] || this.error;
    this.element.dataset.oxState = "busy";
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => {
      this.frame = requestAnimationFrame(() => {
        if (!this.channel.isBusy && !this.isWaiting()) this.element.dataset.oxState = "ready";
      });
    });
  }

  toggleFullScreen() {
    const change = this.root.matches(":fullscreen")
      ? document.exitFullscreen()
      : this.root.requestFullscreen();
    change.catch(() => this.complain(new Error("This page does not allow full screen.")));
  }

  dispose() {
    this.lifetime.abort();
    this.channel.dispose();
    cancelAnimationFrame(this.frame);
    this.element.replaceChildren();
  }
}
