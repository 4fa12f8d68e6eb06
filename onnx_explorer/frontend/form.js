/**
 * A page with a form beside it. viewer/form.py describes the fields.
 * @import { Host } from "./types.js"
 */
import { html } from "./dom.js";
import { showPage } from "./page_viewer.js";
import { Shell } from "./shell.js";

/**
 * @typedef {object} Field
 * @property {"text" | "search" | "checkbox" | "menu" | "list" | "button"} kind
 * @property {string} label
 * @property {string} value
 * @property {string[]} options
 * @property {string} placeholder
 * @property {string} tooltip
 * @property {string} note
 * @property {string} problem
 */

/** One field, with its label. */
class Row {
  /**
   * @param {Field} field
   * @param {(value: string) => void} send
   */
  constructor({ kind, label }, send) {
    this.send = send;
    /** What the kernel has, or will have once our requests reach it. */
    this.agreed = "";
    this.options = "";
    this.control =
      kind === "menu" || kind === "list"
        ? html("select", { size: kind === "list" && 5 })
        : html("input", { type: kind, spellcheck: "false" });
    this.control.setAttribute("aria-label", label);
    this.control.addEventListener(kind === "search" ? "input" : "change", () => this.commit());
    this.caption = html("span", {}, label);
    // JupyterLab keeps Enter from making a change event.
    const keydown = (/** @type {KeyboardEvent} */ event) => event.key === "Enter" && this.commit();
    this.problem = html("div", { class: "refusal", role: "alert" });
    this.element = html("label", { "data-kind": kind, keydown }, this.caption, this.control, this.problem);
  }

  get value() {
    const { control } = this;
    return control instanceof HTMLInputElement && control.type === "checkbox" && !control.checked
      ? ""
      : control.value;
  }

  commit() {
    if (this.value === this.agreed) return;
    this.agreed = this.value;
    this.send(this.agreed);
  }

  /** @param {Field} field */
  show({ kind, label, value, options, placeholder, tooltip, note, problem }) {
    const { control } = this;
    this.element.title = tooltip;
    // A long name wraps after an underscore.
    const words = (note || label).split(/(?<=_)/);
    this.caption.replaceChildren(...words.flatMap((word) => [word, html("wbr")]));
    if (this.problem.textContent !== problem) this.problem.textContent = problem;
    control.setAttribute("aria-invalid", String(problem !== ""));
    if (control instanceof HTMLInputElement) control.placeholder = placeholder;
    else if (this.options !== options.join("\n")) {
      this.options = options.join("\n");
      control.replaceChildren(...options.map((option) => new Option(option || placeholder, option)));
    }
    const isBeingTyped = kind === "search" || (kind === "text" && this.value !== this.agreed);
    if (isBeingTyped && control.matches(":focus")) return;
    this.agreed = value;
    if (control instanceof HTMLInputElement && kind === "checkbox") control.checked = value !== "";
    else control.value = value;
  }
}

class ButtonRow {
  /**
   * @param {Field} field
   * @param {(value: string) => void} send
   */
  constructor({ label }, send) {
    // Were a box to lose the focus on the press, its answer could move the button before the release.
    const mousedown = (/** @type {MouseEvent} */ event) => event.preventDefault();
    const click = () => {
      this.element.focus();
      send("");
    };
    this.element = html("button", { mousedown, click }, label);
  }

  show() {}
}

class Form {
  /** @param {Shell} shell */
  constructor(shell) {
    this.shell = shell;
    /** @type {Map<string, Row | ButtonRow>} */
    this.rows = new Map();
    this.unanswered = 0;
    this.element = html("div", { class: "form scroller" });
  }

  /**
   * @param {string} label
   * @param {string} value
   */
  async send(label, value) {
    this.unanswered++;
    await this.shell.act("fill", { label, value });
    this.unanswered--;
    this.refresh();
  }

  /** Rows that stay are changed in place, and so keep the focus. */
  refresh() {
    if (this.unanswered) return;
    /** @type {Field[]} */
    const fields = this.shell.host.get("_fields");
    for (const [label, row] of this.rows) {
      if (fields.some((field) => field.label === label)) continue;
      row.element.remove();
      this.rows.delete(label);
    }
    for (const [position, field] of fields.entries()) {
      const Kind = field.kind === "button" ? ButtonRow : Row;
      const row = this.rows.get(field.label) ?? new Kind(field, (value) => this.send(field.label, value));
      this.rows.set(field.label, row);
      const there = this.element.children.item(position);
      if (there !== row.element) this.element.insertBefore(row.element, there);
      row.show(field);
    }
  }
}

/**
 * Code that was unfolded stays so as the boxes change.
 * @param {Shell} shell
 */
function followCode(shell) {
  /** @type {Map<string | undefined, boolean>} */
  const isOpen = new Map();
  const sections = () => [...shell.root.querySelectorAll("details")].filter((each) => languageOf(each));
  const languageOf = (/** @type {Element} */ section) =>
    section.querySelector(":scope > [data-language]")?.getAttribute("data-language") ?? undefined;
  const remember = () => {
    for (const section of sections()) isOpen.set(languageOf(section), section.open);
  };
  shell.root.addEventListener("toggle", remember, true);
  shell.watch("_markup", () => {
    for (const section of sections()) section.open = isOpen.get(languageOf(section)) ?? false;
  });
}

/**
 * @param {Host} host
 * @param {HTMLElement} element
 */
export function mount(host, element) {
  const shell = new Shell(host, element);
  const form = new Form(shell);
  const heading = html("div", { class: "form-heading ox-card" });
  heading.innerHTML = host.get("_heading");
  shell.root.classList.add("with-form");
  shell.root.append(heading, form.element);
  showPage(shell);
  followCode(shell);
  shell.watch("_fields", () => form.refresh());
  return () => shell.dispose();
}
