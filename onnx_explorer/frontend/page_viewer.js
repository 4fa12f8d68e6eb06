/**
 * A panel on its own, such as the view of one tensor.
 * @import { Host } from "./types.js"
 */
import { iconButton } from "./dom.js";
import { Panel } from "./panel.js";
import { Shell } from "./shell.js";

/**
 * Puts the page in a shell, and keeps it up to date.
 * @param {Shell} shell
 */
export function showPage(shell) {
  const panel = new Panel(shell);
  shell.root.classList.add("viewer");
  shell.root.append(
    panel.element,
    iconButton("screen", "Full screen", () => shell.toggleFullScreen()),
  );
  shell.watch("_markup", () => panel.show(shell.host.get("_markup"), false));
}

/**
 * @param {Host} host
 * @param {HTMLElement} element
 */
export function mount(host, element) {
  const shell = new Shell(host, element);
  showPage(shell);
  return () => shell.dispose();
}
