/**
 * The module that anywidget loads. It imports the script that `frontend.bundle` has linked.
 * @import { Host } from "./types.js"
 */

/** @param {string} script */
async function imported(script) {
  const url = URL.createObjectURL(new Blob([script], { type: "text/javascript" }));
  try {
    return (await import(url)).default;
  } finally {
    URL.revokeObjectURL(url);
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
    const { mount } = await imported(model.get("_bundle").script);
    return mount(model, el);
  },
};
