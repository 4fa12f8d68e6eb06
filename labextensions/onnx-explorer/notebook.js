/**
 * The notebook that explores a model. `lab.py` writes it.
 * @import { Lab } from "./plugin.js"
 */

import { evaluate, literal } from "./kernel.js";

/**
 * Open a notebook beside the model, on the kind of kernel that shows the model, and run its first cell.
 * @param {Lab} lab
 * @param {any} app
 * @param {any} context Of the model's file.
 */
export async function openNotebook(lab, app, context) {
  const { PathExt } = lab.coreutils;
  const { kernel } = context.sessionContext.session;
  const written = await evaluate(
    kernel,
    `JSON(viewer_beside(${literal(PathExt.basename(context.localPath))}))`,
    "from IPython.display import JSON\nfrom onnx_explorer.lab import viewer_beside",
  );
  const { path, code } = written["application/json"];
  const panel = await app.commands.execute("docmanager:open", {
    path: PathExt.join(PathExt.dirname(context.path), path),
    kernel: { name: kernel.name },
  });
  await runFirstCell(lab, panel, code);
}

/**
 * Run the cell that holds exactly `code`, so never one that somebody has changed.
 * @param {Lab} lab
 * @param {any} panel The notebook's.
 * @param {string} code
 */
export async function runFirstCell(lab, panel, code) {
  const { content, context, sessionContext } = panel;
  await context.ready;
  await sessionContext.ready;
  const kernel = sessionContext.session?.kernel;
  if (!kernel) return;
  // A kernel that is in use may hold an edited model under this name.
  const isLoaded = await evaluate(kernel, "'model' in globals()");
  if (isLoaded["text/plain"] === "True") return;
  const cell = content.widgets.find(
    (/** @type {any} */ { model }) => model.type === "code" && model.sharedModel.getSource() === code,
  );
  if (cell) await lab.notebook.NotebookActions.runCells(content, [cell], sessionContext);
}
