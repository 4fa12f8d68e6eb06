/**
 * The breadcrumb, search and switches above the graph.
 * @import { Picture, Selected } from "./types.js"
 * @import { Shell } from "./shell.js"
 * @import { Stage } from "./stage.js"
 */
import { html, iconButton, press } from "./dom.js";
import { SHORTCUTS } from "./keys.js";
import { Search } from "./search.js";

export class Toolbar {
  /**
   * @param {Shell} shell
   * @param {Stage} graph Gets the focus when a control is done with it.
   */
  constructor(shell, graph) {
    this.shell = shell;
    this.graph = graph;
    /** @type {string[]} */
    this.directions = [];
    this.search = new Search(shell, () => graph.focus());
    this.trail = html("nav", { class: "trail", "aria-label": "Breadcrumb" });
    const way = (/** @type {string} */ direction, /** @type {string} */ label, /** @type {string} */ title) =>
      html(
        "button",
        { title, "data-way": direction, click: () => this.highlight(direction) },
        label,
        html("span", { class: "if-roomy" }, "stream"),
      );
    this.ways = [
      way("upstream", "↑ Up", "Highlight what the selection depends on"),
      way("downstream", "↓ Down", "Highlight what depends on the selection"),
    ];
    this.everyNode = html(
      "button",
      {
        title: "Show constants and shape arithmetic as nodes, as they are in the file",
        click: () => shell.act("fold", { on: this.everyNode.getAttribute("aria-pressed") === "true" }),
      },
      "Every node",
    );
    this.edit = html(
      "button",
      {
        title: "Change the model from the panel (E). Your own model and its file stay as they are",
        click: () => {
          shell.root.classList.remove("no-panel");
          shell.act("editing", { on: this.edit.getAttribute("aria-pressed") !== "true" });
        },
      },
      "Edit",
    );
    const rows = SHORTCUTS.map(([keys, effect, where]) =>
      html("tr", { class: where }, html("th", {}, keys), html("td", {}, effect)),
    );
    const help = html("div", { class: "popup help", hidden: "" }, html("table", {}, ...rows));
    this.helpButton = iconButton("help", "Mouse and keys", () => {
      this.helpButton.focus({ preventScroll: true }); // Safari does not focus a button that is clicked.
      help.toggleAttribute("hidden");
    });
    this.helpButton.addEventListener("blur", () => help.toggleAttribute("hidden", true));
    const tools = html(
      "div",
      { class: "tools" },
      html(
        "div",
        { class: "tools needs-kernel" },
        ...this.ways,
        this.everyNode,
        this.edit,
        html("span", { class: "rule" }),
        iconButton("expand", "Open every group", () => shell.act("expand")),
        iconButton("collapse", "Close every group", () => shell.act("collapse")),
      ),
      iconButton("home", "Back to the first picture", () => graph.reset()),
      html("span", { class: "rule" }),
      iconButton("panel", "Show or hide the panel", () => shell.root.classList.toggle("no-panel")),
      iconButton("screen", "Full screen", () => shell.toggleFullScreen()),
      this.helpButton,
    );
    const controls = html("div", { class: "beside-trail" }, this.search.element, tools);
    this.element = html("div", { class: "toolbar" }, this.trail, controls, help);
  }

  /** @param {string} direction */
  highlight(direction) {
    const others = this.directions.filter((each) => each !== direction);
    this.shell.act("highlight", {
      directions: others.length < this.directions.length ? others : [...others, direction],
    });
  }

  /**
   * @param {KeyboardEvent} event
   * @returns {(() => unknown) | undefined}
   */
  actionFor(event) {
    return {
      "/": () => {
        this.search.input.focus();
        this.search.input.select();
      },
      u: () => this.highlight("upstream"),
      d: () => this.highlight("downstream"),
      e: () => this.edit.offsetParent && this.edit.click(),
      "?": () => this.helpButton.click(),
      f: () => this.shell.toggleFullScreen(),
    }[event.key.toLowerCase()];
  }

  /**
   * @param {Picture} picture
   * @param {Selected} selected
   */
  show(picture, selected) {
    this.directions = selected.directions;
    press(this.everyNode, !picture.fold);
    press(this.edit, Boolean(selected.isEditing));
    for (const button of this.ways) {
      const isOn = selected.directions.includes(button.dataset.way ?? "");
      press(button, isOn);
      button.disabled = selected.isEmpty && !isOn;
    }
    const crumbs = picture.trail.map(([key, name], index) => {
      const click = () => {
        this.graph.focus();
        this.shell.act(
          index < picture.trail.length - 1 ? "step" : "select",
          index || picture.trail.length > 1 ? { key } : {},
        );
      };
      return html("button", { title: name, click }, name);
    });
    this.trail.replaceChildren(...crumbs);
  }
}
