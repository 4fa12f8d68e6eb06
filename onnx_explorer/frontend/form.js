/**
 * A page with a form beside it. viewer/form.py describes the fields.
 * @import { Host } from "./types.js"
 */
import { html } from "./dom.js";
import { showPage } from "./page_viewer.js";
import { Shell } from "./shell.js";

/**
 * @typedef {object} Field
 * @property {"text" | "search" | "checkbox" | "menu" | "list"} kind
 * @property {string} label
 * @property {string} value
 * @property {string[]} options
 * @property {string} placeholder
 * @property {string} tooltip
 * @property {string} note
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
    this.element = html("label", { "data-kind": kind, keydown }, this.caption, this.control);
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
  show({ kind, label, value, options, placeholder, tooltip, note }) {
    const { control } = this;
    this.element.title = tooltip;
    this.caption.textContent = note || label;
    if (control instanceof HTMLInputElement) control.placeholder = placeholder;
    else if (this.options !== options.join("\n")) {
      this.options = options.join("\n");
      control.replaceChildren(...options.map((option) => new Option(option, option)));
    }
    const isBeingTyped = kind === "search" || (kind === "text" && this.value !== this.agreed);
    if (isBeingTyped && control.matches(":focus")) return;
    this.agreed = value;
    if (control instanceof HTMLInputElement && kind === "checkbox") control.checked = value !== "";
    else control.value = value;
  }
}

class Form {
  /** @param {Shell} shell */
  constructor(shell) {
    this.shell = shell;
    /** @type {Map<string, Row>} */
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
      const row = this.rows.get(field.label) ?? new Row(field, (value) => this.send(field.label, value));
      this.rows.set(field.label, row);
      const there = this.element.children.item(position);
      if (there !== row.element) this.element.insertBefore(row.element, there);
      row.show(field);
    }
  }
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
  shell.watch("_fields", () => form.refresh());
  return () => shell.dispose();
}
