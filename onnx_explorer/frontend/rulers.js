/**
 * The labels beside a heatmap's rows and above its columns.
 * @import { Cut } from "./cut.js"
 */
import { html } from "./dom.js";

const LINE = 11; // pixels that one label needs

/**
 * Where the labels would overlap, every second or third is shown, each at its own cell.
 * @param {Cut} cut
 * @param {number} side 0 for the rows
 * @param {number[]} area
 * @param {number} room in pixels
 */
export function rulerLabels(cut, side, area, room) {
  const [first, count] = [area[side], area[side + 2]];
  const stride = Math.max(1, Math.ceil((count * LINE) / Math.max(room, LINE)));
  const labels = [];
  for (let at = Math.floor(stride / 2); at < count; at += stride) {
    const words = cut.name(cut.shown[side], first + at);
    const label = html("span", { title: words }, words);
    label.style.setProperty("--at", `${((at + 0.5) / count) * 100}%`);
    labels.push(label);
  }
  return labels;
}

/**
 * An empty ruler, deep enough for any of its axis's labels so that panning does not move the picture.
 * @param {Cut} cut
 * @param {number} side
 */
export function ruler(cut, side) {
  const names = cut.names(cut.shown[side]);
  if (!names) return null;
  const element = html("div", { class: side ? "ruler across" : "ruler down" });
  const longest = names.reduce((most, each) => Math.max(most, each.length), 1);
  element.style.setProperty("--depth", `${Math.min(longest, 12) + 1}ch`);
  return element;
}
