/** Keeping the focus in a widget. Were it to fall to the notebook, "d d" would delete the cell. */

/** @param {Element} element */
function canHoldFocus(element) {
  return element.isConnected && !element.matches(":disabled") && !element.closest("[hidden]");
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
