/**
 * A panel on its own, such as the view of one tensor.
 * @import { Host } from "./types.js"
 */
import { iconButton } from "./dom.js";
import { Panel } from "./panel.js";
import { Shell } from "./shell.js";

/**
 * In the playground, an output cell lists the input cells that it depends on.
 * @param {HTMLElement} panel
 * @param {EventTarget | null} target
 */
function lightSources(panel, target) {
  const sources = new Set(target instanceof HTMLElement ? target.dataset.from?.split(" ") : []);
  for (const cell of panel.querySelectorAll("[data-source]"))
    cell.classList.toggle("lit", sources.has(cell.getAttribute("data-source") ?? ""));
}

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
  for (const event of ["pointerover", "focusin"])
    panel.element.addEventListener(event, ({ target }) => lightSources(panel.element, target));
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
