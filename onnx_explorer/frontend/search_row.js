/**
 * One row in the list of hits, with the parts that matched marked.
 * @import { Hit } from "./search.js"
 */
import { html } from "./dom.js";

/** Characters kept at each end of a stretch that did not match. */
const KEPT = 32;
/** @type {Record<string, string>} What a typed sign also finds: see PLAIN_SIGNS in scene/search.py. */
const ALIKE = { x: "[x×]", "-": "[-–−]" };

/** @param {string} word */
function patternFor(word) {
  const escaped = word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return new RegExp(
    escaped.replace(/[x-]/g, (sign) => ALIKE[sign]),
    "iu",
  );
}

/** @param {string} stretch */
function shortened(stretch) {
  const letters = [...stretch];
  if (letters.length <= 2 * KEPT + 1) return stretch;
  return `${letters.slice(0, KEPT).join("")}…${letters.slice(-KEPT).join("")}`;
}

/**
 * @param {string} text
 * @param {RegExp[]} patterns The first place of each is marked.
 */
function marked(text, patterns) {
  const places = patterns.flatMap((pattern) => {
    const found = pattern.exec(text);
    return found ? [[found.index, found.index + found[0].length]] : [];
  });
  /** @type {(string | HTMLElement)[]} */
  const pieces = [];
  let done = 0;
  for (const [start, end] of places.sort((a, b) => a[0] - b[0])) {
    if (end <= done) continue;
    pieces.push(shortened(text.slice(done, start)));
    pieces.push(html("mark", {}, shortened(text.slice(Math.max(start, done), end))));
    done = end;
  }
  return [...pieces, shortened(text.slice(done))];
}

/**
 * Its title and name, and any other text of its own that explains why it was found.
 * @param {Hit} hit
 */
export function rowContents({ kind, name, others, matched }) {
  const patterns = matched.map(patternFor);
  const unseen = patterns.filter((pattern) => !pattern.test(kind) && !pattern.test(name));
  const telling = others.filter((text) => unseen.some((pattern) => pattern.test(text)));
  const details = [name, ...telling].filter((text) => text !== kind);
  return [
    html("b", {}, ...marked(kind, patterns)),
    ...details.map((text) => html("bdi", { class: "name" }, ...marked(text, patterns))),
  ];
}
