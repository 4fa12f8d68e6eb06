/**
 * The graph explorer: toolbar, stage and panel.
 * @import { Host, Picture, Selected } from "./types.js"
 */
import { Corner } from "./corner.js";
import { clamp, html } from "./dom.js";
import { NodePlayground } from "./node_playground.js";
import { Panel } from "./panel.js";
import { Shell } from "./shell.js";
import { Stage } from "./stage.js";
import { Toolbar } from "./toolbar.js";

const NARROWEST_SIDE = 240;

/**
 * The handle between the graph and the panel.
 * @param {HTMLElement} root
 */
function divider(root) {
  const element = html("div", { class: "divider" });
  element.addEventListener("pointerdown", (event) => element.setPointerCapture(event.pointerId));
  element.addEventListener("pointermove", (event) => {
    if (!element.hasPointerCapture(event.pointerId)) return;
    const { right, width } = root.getBoundingClientRect();
    root.style.setProperty(
      "--panel",
      `${clamp(right - event.clientX, NARROWEST_SIDE, width - NARROWEST_SIDE)}px`,
    );
  });
  return element;
}

/**
 * What a key does in a trace. Any other subject has no such control.
 * @param {KeyboardEvent} event
 * @param {Panel} panel
 */
function stepFor({ key, shiftKey, repeat }, panel) {
  const move = { n: shiftKey ? "over" : "next", p: "previous", o: "out" }[key.toLowerCase()];
  if (!move || !panel.element.querySelector('[data-control="advance"]')) return undefined;
  // A key that is held must not run on after it is let go.
  return () => (repeat && panel.shell.channel.isBusy) || panel.use("advance", { move });
}

/**
 * What Ctrl + Z and Ctrl + Y do. While a box has text that was not sent, they are its own.
 * @param {KeyboardEvent} event
 */
function undoingFor({ key, shiftKey, ctrlKey, metaKey, altKey, target }) {
  if (altKey || !(ctrlKey || metaKey)) return undefined;
  if (target instanceof HTMLInputElement && target.value !== target.defaultValue) return undefined;
  return { z: shiftKey ? "redo" : "undo", y: "redo" }[key.toLowerCase()];
}

/**
 * The graph's keys work from all over the explorer, except where a control needs them itself.
 * @param {HTMLElement} root
 * @param {Stage} stage
 * @param {Toolbar} toolbar
 * @param {Panel} panel
 * @param {NodePlayground} playground
 */
function routeKeys(root, stage, toolbar, panel, playground) {
  /** @param {KeyboardEvent} event */
  const actionFor = (event) => {
    const target = /** @type {Element} */ (event.target);
    if (playground.isOpen) return undefined;
    if (event.key === "Escape" && target !== stage.surface) return () => stage.focus();
    const step = stepFor(event, panel);
    if (step && !target.matches("input:not([type=range]), select, textarea")) return step;
    if (target.matches("input, select, textarea")) return undefined;
    const pressesButton = ["Enter", " "].includes(event.key) && target !== stage.surface;
    if (target.closest(".panel") || pressesButton) return toolbar.actionFor(event);
    const action = stage.actionFor(event);
    if (!action) return toolbar.actionFor(event);
    return () => {
      stage.focus();
      root.scrollIntoView({ block: "nearest" });
      action();
    };
  };
  root.addEventListener("focus", () => (playground.isOpen ? playground.back.focus() : stage.focus()));
  root.addEventListener("keydown", (event) => {
    const undoing = undoingFor(event);
    if (undoing && !playground.isOpen) {
      event.preventDefault();
      panel.use(undoing, {});
    }
    if (event.defaultPrevented || event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
    const action = actionFor(event);
    if (!action) return;
    event.preventDefault();
    action();
  });
}

/**
 * @param {Host} host
 * @param {HTMLElement} element
 */
export function mount(host, element) {
  const shell = new Shell(host, element);
  let source = host.get("_picture");
  /** @type {Picture} */
  let picture = JSON.parse(source);
  const stage = new Stage(shell, picture, host.get("_selection"));
  const toolbar = new Toolbar(shell, stage);
  const corner = new Corner(shell);
  /** @type {(method: string, values: object) => void} */
  const use = (method, values) =>
    corner.work(method === "run" || method === "try" ? "Running…" : "Working…", method, values, false);
  const panel = new Panel(shell, use, ({ node, value, search, spotlight, action, key }) => {
    if (search) toolbar.search.lookFor(search);
    else if (spotlight) shell.act("spotlight", { nodes: JSON.parse(spotlight) });
    else if (action === "toggle" || action === "step" || action === "expand")
      stage.change(action, Number(key));
    else if (action === "overview") shell.act("select", {});
    else if (node || value) shell.act("select", { node, value, reveal: true });
  });
  const body = html(
    "div",
    { class: "body" },
    html("div", { class: "keyed" }, corner.legend, stage.element),
    divider(shell.root),
    panel.element,
  );
  const playground = new NodePlayground(shell, [toolbar.element, body], () => stage.focus());
  routeKeys(shell.root, stage, toolbar, panel, playground);
  stage.element.append(corner.element);
  const colours = Object.entries(picture.colours).map(([family, hue]) => `.family-${family}{--hue:${hue}}`);
  shell.root.classList.add("explorer");
  shell.root.append(html("style", {}, colours.join("")), toolbar.element, body, playground.element);
  shell.isWaiting = () => !stage.isLaidOut;

  // Once the picture is painted. After an edit, this also has the kernel finish what it has only sketched.
  let asked = 0;
  const askForShapes = () => {
    const mine = ++asked;
    element.dataset.oxShapes = "pending";
    requestAnimationFrame(() =>
      setTimeout(async () => {
        if (mine === asked) await corner.work("Inferring shapes…", "shapes", {}, true);
        if (mine === asked) element.dataset.oxShapes = "done";
      }, 100),
    );
  };
  const show = () => {
    if (source !== host.get("_picture")) {
      source = host.get("_picture");
      picture = JSON.parse(source);
    }
    /** @type {Selected} */
    const selected = host.get("_selection");
    const isEdited = picture.edition !== stage.picture.edition;
    const isSame = selected.key === stage.selected.key && selected.value === stage.selected.value;
    panel.show(selected.panel, isEdited || isSame);
    if (isEdited) askForShapes();
    panel.offerOverview(!selected.isEmpty);
    stage.show(picture, selected);
    toolbar.show(picture, selected);
    corner.show(picture);
    playground.show(selected.playground);
  };
  shell.watch("_picture", show);
  shell.watch("_selection", show);
  askForShapes();
  return () => shell.dispose();
}
