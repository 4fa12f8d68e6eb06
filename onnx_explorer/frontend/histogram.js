/** A tensor's statistics and histogram. */
import { grouped, html, press, svg } from "./dom.js";

const HEIGHT = 56;

/**
 * @typedef {object} Statistics
 * @property {[string, string][]} figures
 * @property {string} caveat
 * @property {number[]} histogram
 * @property {string[]} edges
 * @property {Record<string, number[]>} places
 */

/** @type {Record<string, string>} */
const PLACES = { min: "minimum", max: "maximum", NaN: "nan", "+inf": "+inf", "−inf": "−inf" };

/**
 * @param {Statistics} found
 * @param {(index: number[]) => void} jump
 */
export function statisticsElement(found, jump) {
  const figures = found.figures.map(([label, words]) => {
    const name = PLACES[label];
    const place = found.places[name];
    const isExtreme = name === "minimum" || name === "maximum";
    const title = `Go to the ${isExtreme ? name : `first ${label}`}`;
    const value = place
      ? html("button", { class: "ox-link", title, click: () => jump(place) }, words)
      : words;
    const isAlarming = place && !isExtreme;
    return html(
      "div",
      { class: isAlarming ? "alarming" : words.length > 13 && "wide", "data-figure": label },
      html("dt", {}, label),
      html("dd", {}, value),
    );
  });
  return html(
    "div",
    { class: "statistics" },
    html("dl", {}, ...figures),
    found.histogram.length > 1 && histogram(found),
    found.caveat && html("div", { class: "ox-muted caveat" }, found.caveat),
  );
}

/** @param {Statistics} found */
function histogram({ histogram: counts, edges }) {
  const chart = svg("svg", {
    viewBox: `0 0 ${counts.length} ${HEIGHT}`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": "Histogram",
  });
  const log = html(
    "button",
    { title: "Logarithmic counts", click: () => draw(log.getAttribute("aria-pressed") !== "true") },
    "log",
  );
  const draw = (/** @type {boolean} */ isLog) => {
    press(log, isLog);
    const size = isLog ? Math.log1p : Number;
    const most = size(Math.max(...counts));
    const bars = counts.map((count, x) => {
      // A bin with anything in it stays visible.
      const height = count ? Math.max(1.5, (size(count) / most) * HEIGHT) : 0;
      return svg(
        "g",
        {},
        svg("title", {}, `${edges[x]} to ${edges[x + 1]}: ${grouped(count)}`),
        svg("rect", { class: "slot", x, width: 1, height: HEIGHT }),
        svg("rect", { class: "bar", x: x + 0.06, y: HEIGHT - height, width: 0.88, height }),
      );
    });
    chart.replaceChildren(...bars);
  };
  draw(false);
  const axis = html(
    "div",
    { class: "ends" },
    html("span", {}, edges[0]),
    log,
    html("span", {}, edges.at(-1)),
  );
  return html("div", { class: "histogram" }, chart, axis);
}
