/** Keeping the focus in a widget. Were it to fall to the notebook, "d d" would delete the cell. */

/** @param {Element} element */
function canHoldFocus(element) {
  return element.isConnected && !element.matches(":disabled") && !element.closest("[hidden]");
}

/**
 * The two shortcuts of the notebook that still work from inside a widget.
 * @param {KeyboardEvent} event
 * @param {HTMLElement} outside The notebook's element around the widget.
 */
export function passToNotebook(event, outside) {
  if (event.altKey || event.shiftKey) return;
  if (event.key === "s" && (event.ctrlKey || event.metaKey)) {
    // Said again from where shortcuts are not suppressed. Otherwise the browser would offer to save its page.
    const { key, code, keyCode, ctrlKey, metaKey } = event;
    const again = { key, code, keyCode, ctrlKey, metaKey, bubbles: true, cancelable: true };
    if (!outside.dispatchEvent(new KeyboardEvent("keydown", again))) event.preventDefault();
    event.stopPropagation();
  } else if (event.key === "m" && event.ctrlKey) {
    event.preventDefault();
    const cell = outside.closest(".jp-Cell") ?? outside.closest("[tabindex]");
    if (cell instanceof HTMLElement) cell.focus({ preventScroll: true });
  }
}

/**
 * From a click on any part of `root`, keys are its own until the user tabs or clicks out of it.
 * @param {HTMLElement} root
 */
export function holdFocus(root) {
  root.tabIndex = -1;
  // JupyterLab would take Shift + click for selecting cells, and withhold the focus.
  root.addEventListener("mousedown", (event) => event.shiftKey && event.stopPropagation());
  root.addEventListener("keydown", (event) => event.ctrlKey || event.metaKey || event.stopPropagation());

  /** @type {Element | null} */
  let focused = null;
  root.addEventListener("focusin", ({ target }) => {
    focused = /** @type {Element} */ (target);
  });
  root.addEventListener("focusout", ({ target }) =>
    // Chromium says this just before it removes an element, so look afterwards.
    queueMicrotask(() => {
      if (focused && focused === target && canHoldFocus(focused)) focused = null;
    }),
  );
  new MutationObserver(() => {
    if (focused && !canHoldFocus(focused)) root.focus({ preventScroll: true });
  }).observe(root, { subtree: true, childList: true, attributeFilter: ["disabled", "hidden"] });
}
