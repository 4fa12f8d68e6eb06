/**
 * The colour bar under a heatmap or tiles.
 * @import { Legend } from "./types.js"
 */
import { html } from "./dom.js";

/** @param {Legend} legend */
export function colourBar({ stops, low, high, special }) {
  const swatch = (/** @type {string} */ kind, /** @type {string} */ paint) =>
    html("span", { class: kind, style: `background:${paint}` });
  return html(
    "div",
    { class: "legend" },
    low,
    swatch("ramp", low === high ? stops[stops.length >> 1] : `linear-gradient(to right,${stops.join(",")})`),
    high,
    ...special.flatMap(([label, colour]) => [swatch("swatch", colour), html("span", {}, label)]),
  );
}
