/**
 * Searches in an exported page. What is searched, and in which order, is data from scene/search.py.
 *
 * @typedef {"whole" | "part" | "pattern"} Match
 * @typedef {{match: Match, table: number, leaders: [query: string, row: number][]}} Pass
 *
 * @typedef {object} Rules
 * @property {object[]} rows The hits, ready to be listed.
 * @property {{texts: string[], rows: number[]}[]} tables Texts in lower case, and the row that each finds.
 * @property {Pass[]} passes The first that finds anything gives the hits.
 * @property {[name: string, hits: object[]][]} idioms
 * @property {string} operatorPattern Recognises a pattern of operators, which only a kernel can match.
 * @property {number} perPage
 * @property {string} fieldEnd
 * @property {string} patternSigns
 * @property {string} notAPattern
 */

/**
 * For each kind of match: from a query to the test that a text must pass.
 * @type {Record<Match, (query: string, rules: Rules) => (text: string) => boolean>}
 */
const TESTS = {
  whole(query) {
    const words = query.toLowerCase();
    return (text) => text === words;
  },
  part(query) {
    const words = query.toLowerCase();
    return (text) => text.includes(words);
  },
  pattern(query, rules) {
    const pattern = compiled(query, rules);
    return (text) => text.split(rules.fieldEnd).some((field) => field !== "" && pattern.test(field));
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
function rowsFound(rules, { match, table, leaders }, query) {
  const { texts, rows } = rules.tables[table];
  const passes = TESTS[match](query, rules);
  const found = rows.filter((_, position) => passes(texts[position]));
  const leader = leaders.find(([key]) => key === query)?.[1];
  if (leader === undefined) return found;
  return [leader, ...found.filter((row) => row !== leader)];
}

/**
 * One page of hits, as the kernel would answer.
 * @param {Rules} rules
 * @param {string} typed
 * @param {number} start
 */
export function search(rules, typed, start) {
  const query = typed.trim();
  if (!query || query.includes(rules.fieldEnd)) return { hits: [], total: 0, asPattern: false };
  const { hits, asPattern } = allHits(rules, query);
  return { hits: hits.slice(start, start + rules.perPage), total: hits.length, asPattern };
}

/**
 * In the order of `Search._found` in scene/search.py.
 * @param {Rules} rules
 * @param {string} query
 */
function allHits(rules, query) {
  const idiom = rules.idioms.find(([name]) => name.toLowerCase() === query.toLowerCase());
  if (idiom?.[0] === query && idiom[1].length) return { hits: idiom[1], asPattern: false };
  const plain = firstHits(rules, query, (match) => match !== "pattern");
  if (plain.length) return { hits: plain, asPattern: false };
  if (idiom) return { hits: idiom[1], asPattern: false };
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
    const found = rowsFound(rules, pass, query);
    if (found.length) return found.map((row) => rules.rows[row]);
  }
  return [];
}
