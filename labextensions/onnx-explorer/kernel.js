/** Talking to a Python kernel. */

/**
 * A Python expression for the text. What JSON escapes, Python reads alike.
 * @param {string} text
 */
export function literal(text) {
  return JSON.stringify(text);
}

/**
 * The forms of an expression's value, by MIME type. It leaves no trace in the kernel's history.
 * @param {any} kernel
 * @param {string} expression
 * @param {string} code To run before it.
 * @returns {Promise<Record<string, any>>}
 */
export async function evaluate(kernel, expression, code = "") {
  const request = { code, silent: true, user_expressions: { expression } };
  const { content } = await kernel.requestExecute(request).done;
  const answer = content.user_expressions?.expression ?? content;
  if (answer.status !== "ok") throw new Error(answer.evalue);
  return answer.data;
}
