/** Making elements. Strings always become text, never markup. */

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => void)>} Attributes */
/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes A function listens to the event of that name.
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== null && value !== undefined && value !== false)
      element.setAttribute(name, String(value));
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} name
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function html(name, attributes = {}, ...children) {
  return fill(document.createElement(name), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} K
 * @param {K} name
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(name, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);
}

const ICONS = {
  expand: "M5 6l3-3 3 3M5 10l3 3 3-3",
  collapse: "M5 2.5l3 3 3-3M5 13.5l3-3 3 3M3 8h10",
  home: "M2 8l6-5.5L14 8M3.5 7v6.5h3V10h3v3.5h3V7",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  fit: "M2.5 5.5v-3h3M13.5 5.5v-3h-3M2.5 10.5v3h3M13.5 10.5v3h-3M6 6h4v4H6z",
  screen: "M9.5 2.5h4v4M13.5 2.5L9.5 6.5M6.5 13.5h-4v-4M2.5 13.5l4-4",
  panel: "M2.5 3h11v10h-11zM9.5 3v10",
  help: "M5.8 6a2.2 2.2 0 1 1 3.4 1.9C8.4 8.4 8 8.9 8 10M8 12.4v.4",
};

/**
 * @param {keyof typeof ICONS} icon
 * @param {string} label
 * @param {() => void} click
 */
export function iconButton(icon, label, click) {
  const picture = svg(
    "svg",
    { viewBox: "0 0 16 16", "aria-hidden": "true" },
    svg("path", { d: ICONS[icon] }),
  );
  return html("button", { class: "icon", title: label, "aria-label": label, click }, picture);
}

/**
 * @param {Element} element
 * @param {boolean} pressed
 */
export function press(element, pressed) {
  element.setAttribute("aria-pressed", String(pressed));
}

/**
 * Reports what was typed into any text box within `holder`, on Enter or on leaving the box.
 * JupyterLab keeps Enter from causing a `change` event.
 * @param {HTMLElement} holder
 * @param {(box: HTMLInputElement) => void} entered
 */
export function onEntry(holder, entered) {
  const report = (/** @type {Event} */ { target }, /** @type {boolean} */ evenIfSame) => {
    if (!(target instanceof HTMLInputElement) || target.type !== "text") return;
    if (evenIfSame || target.value !== target.defaultValue) entered(target);
  };
  holder.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.isComposing) report(event, true);
  });
  holder.addEventListener("focusout", (event) => {
    // A form changes the model or writes a file, which looking elsewhere must not do.
    if (event.target instanceof Element && !event.target.closest(".ox-form")) report(event, false);
  });
}

/**
 * Whether the wheel is meant for us and not for the page.
 * @param {Element} element
 */
export function hasFocus(element) {
  const root = element.getRootNode();
  return root instanceof ShadowRoot && root.activeElement !== null;
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}

/** @param {number} count */
export function grouped(count) {
  return count.toLocaleString("en-US");
}

/** @type {WeakMap<Element, number[]>} */
const lastSizes = new WeakMap();

/**
 * Height and width, or while the element is hidden those that it had. JupyterLab's change of theme hides
 * the page so briefly that no resize follows.
 * @param {Element} element
 */
export function innerSize(element) {
  if (element.clientWidth) lastSizes.set(element, [element.clientHeight, element.clientWidth]);
  return lastSizes.get(element) ?? [0, 0];
}
