/**
 * A panel on its own, such as the view of one tensor.
 * @import { Host } from "./types.js"
 */
import { iconButton } from "./dom.js";
import { Panel } from "./panel.js";
import { Shell } from "./shell.js";

/**
 * @param {Host} host
 * @param {HTMLElement} element
 */
export function mount(host, element) {
  const shell = new Shell(host, element);
  const panel = new Panel(shell, () => {});
  shell.root.classList.add("viewer");
  shell.root.append(
    panel.element,
    iconButton("screen", "Full screen", () => shell.toggleFullScreen()),
  );
  shell.watch("_markup", () => panel.show(host.get("_markup"), false));
  return () => shell.dispose();
}
