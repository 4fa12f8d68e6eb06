/**
 * The top of the stage: an overlay's legend, and in the corner what the kernel is working on.
 * @import { Picture } from "./types.js"
 * @import { Shell } from "./shell.js"
 */
import { html } from "./dom.js";

export class Corner {
  /** @param {Shell} shell */
  constructor(shell) {
    this.shell = shell;
    this.legend = html("div", { class: "key" });
    this.element = html("div", { class: "corner" });
  }

  /** @param {Picture} picture */
  show({ legend }) {
    const dot = (/** @type {string} */ colour) =>
      html("span", { class: "ox-dot", style: `background:${colour}` });
    const entries = legend?.[1].map(([colour, words]) => html("div", {}, dot(colour), words)) ?? [];
    this.legend.replaceChildren(...(legend ? [html("b", {}, legend[0]), ...entries] : []));
  }

  /**
   * A request that may take long. It is named here meanwhile.
   * @param {string} label
   * @param {string} method
   * @param {object} values
   * @param {boolean} background If not, it can be stopped, and the view is busy until it ends.
   */
  async work(label, method, values, background) {
    const stopper = new AbortController();
    const stopped = new Promise((resolve) => stopper.signal.addEventListener("abort", resolve));
    const stop = !background && html("button", { click: () => stopper.abort() }, "Stop");
    const line = html("div", { role: "status" }, label, stop);
    const progress = () => line.isConnected || this.element.append(line);
    const request = this.shell.channel.request(method, values, {
      background,
      progress,
      signal: stopper.signal,
    });
    await Promise.race([request, stopped]).catch((error) => this.shell.complain(error));
    line.remove();
  }
}
