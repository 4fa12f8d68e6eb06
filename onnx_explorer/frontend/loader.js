/**
 * The module that anywidget loads. It arrives as a Blob, where relative imports cannot work,
 * so it makes a Blob of each other module and points their imports at each other.
 * @import { Host } from "./types.js"
 */

/** @param {[string, string][]} modules Names and sources, each after those that it imports. */
async function link(modules) {
  /** @type {Map<string, string>} */
  const urls = new Map();
  for (const [name, source] of modules) {
    const linked = source.replace(
      / from "\.\/([\w-]+\.js)";$/gm,
      (_, other) => ` from "${urls.get(other)}";`,
    );
    urls.set(name, URL.createObjectURL(new Blob([linked], { type: "text/javascript" })));
  }
  try {
    // All at once: from the entry alone, the browser would fetch one level of imports at a time.
    return (await Promise.all([...urls.values()].map((url) => import(url)))).at(-1);
  } finally {
    for (const url of urls.values()) URL.revokeObjectURL(url);
  }
}

/**
 * A style sheet that hides the card of widgets/saved_card.py. It leaves the page when the view does.
 * @param {string} id
 */
function cardCover(id) {
  const style = document.createElement("style");
  style.textContent = `.ox-saved-${id}, .jp-OutputArea-child:has(> * > .ox-saved-${id}) {display: none !important}`;
  return style;
}

export default {
  /** @param {{model: Host, el: HTMLElement}} view */
  async render({ model, el }) {
    el.dataset.oxState = "busy";
    if (model.get("_id")) el.append(cardCover(model.get("_id")));
    const { mount } = await link(model.get("_bundle").modules);
    return mount(model, el);
  },
};
