/**
 * Searches in an exported page. What is searched, and in which order, is data from scene/search.py.
 *
 * @import { Hit } from "./search.js"
 * @typedef {Omit<Hit, "matched">} Row
 * @typedef {"whole" | "part" | "words" | "pattern"} Match
 * @typedef {{match: Match, table: number, leaders: [query: string, row: number][]}} Pass
 *
 * @typedef {object} Rules
 * @property {Row[]} rows The hits, ready to be listed.
 * @property {[id: string, key: number][]} groups The box of each hit that is a group.
 * @property {number[][]} twins The boxes that show one part of a function, under each of its calls.
 * @property {{texts: string[], rows: number[]}[]} tables Texts in lower case, and the row that each finds.
 * @property {Pass[]} passes The first that finds anything gives the hits.
 * @property {[name: string, hits: Row[]][]} idioms
 * @property {string} operatorPattern Recognises a pattern of operators, which only a kernel can match.
 * @property {number} perPage
 * @property {number} mostSkipped
 * @property {[sign: string, typed: string][]} plainSigns
 * @property {string} fieldEnd
 * @property {string} patternSigns
 * @property {string} notAPattern
 */

/** @param {string[]} words */
const holding = (words) => (/** @type {string} */ text) =>
  words.every((word) => text.includes(word)) ? words : null;

/**
 * For each kind of match: from a query to a function that gives the parts of a text that it finds, or null.
 * @type {Record<Match, (query: string, rules: Rules) => (text: string) => string[] | null>}
 */
const FINDERS = {
  whole(query) {
    const words = query.toLowerCase();
    return (text) => (text === words ? [words] : null);
  },
  part: (query) => holding([query.toLowerCase()]),
  words: (query) => holding([...new Set(query.toLowerCase().split(/\s+/))]),
  pattern(query, rules) {
    const pattern = compiled(query, rules);
    return (text) => {
      const field = text.split(rules.fieldEnd).find((each) => each !== "" && pattern.test(each));
      return field?.match(pattern)?.slice(0, 1).filter(Boolean) ?? null;
    };
  },
};

/**
 * @param {string} query
 * @param {Rules} rules
 */
function compiled(query, rules) {
  try {
    return new RegExp(query, "i");
  } catch (error) {
    const reason = String(error).split(": ").at(-1);
    throw new Error(`${rules.notAPattern}: ${reason?.toLowerCase()}.`);
  }
}

/**
 * @param {Rules} rules
 * @param {Pass} pass
 * @param {string} query
 */
function hitsOf(rules, { match, table, leaders }, query) {
  const { texts, rows } = rules.tables[table];
  const plain = rules.plainSigns.reduce((text, [sign, typed]) => text.replaceAll(sign, typed), query);
  const partsOf = FINDERS[match](plain, rules);
  const leader = leaders.find(([key]) => key === query)?.[1];
  const found = texts.flatMap((text, position) => {
    const matched = partsOf(text);
    if (!matched) return [];
    // After the leader, the more of the words a title holds, the earlier it comes.
    const [title] = text.split(rules.fieldEnd, 1);
    const inTitle = match === "pattern" ? 0 : matched.filter((word) => title.includes(word)).length;
    const rank = rows[position] === leader ? matched.length + 1 : inTitle;
    return [{ rank, hit: { ...rules.rows[rows[position]], matched } }];
  });
  return found.sort((a, b) => b.rank - a.rank).map(({ hit }) => hit);
}

/**
 * One page of hits, as the kernel would answer.
 * @param {Rules} rules
 * @param {string} typed
 * @param {number} start
 * @param {(hit: Hit) => boolean} isInFocus
 */
export function search(rules, typed, start, isInFocus) {
  const query = typed.trim();
  if (!query || query.includes(rules.fieldEnd)) return { hits: [], total: 0, asPattern: false, nearest: 0 };
  const { hits, asPattern } = allHits(rules, query);
  const nearest = Math.max(0, hits.slice(0, rules.mostSkipped).findIndex(isInFocus));
  return { hits: hits.slice(start, start + rules.perPage), total: hits.length, asPattern, nearest };
}

/**
 * In the order of `Search._found` in scene/search.py.
 * @param {Rules} rules
 * @param {string} query
 */
function allHits(rules, query) {
  const idiom = rules.idioms.find(([name]) => name.toLowerCase() === query.toLowerCase());
  const ofIdiom = idiom?.[1].map((row) => ({ ...row, matched: [] })) ?? [];
  if (idiom?.[0] === query && ofIdiom.length) return { hits: ofIdiom, asPattern: false };
  const plain = firstHits(rules, query, (match) => match !== "pattern");
  if (plain.length) return { hits: plain, asPattern: false };
  if (idiom) return { hits: ofIdiom, asPattern: false };
  if (new RegExp(rules.operatorPattern).test(query)) {
    throw new Error("A pattern of operators needs a kernel. Search for it in ox.explore, or use ox.match.");
  }
  const asPattern = [...rules.patternSigns].some((sign) => query.includes(sign));
  return { hits: asPattern ? firstHits(rules, query, (match) => match === "pattern") : [], asPattern };
}

/**
 * Those of the first pass that finds any.
 * @param {Rules} rules
 * @param {string} query
 * @param {(match: Match) => boolean} isTried
 */
function firstHits(rules, query, isTried) {
  for (const pass of rules.passes.filter(({ match }) => isTried(match))) {
    const found = hitsOf(rules, pass, query);
    if (found.length) return found;
  }
  return [];
}
