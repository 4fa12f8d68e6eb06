/**
 * The tab of a model's file: the output of `ox.explore`, from a kernel of its own.
 * @import { Lab } from "./plugin.js"
 */

import { literal } from "./kernel.js";
import { openNotebook } from "./notebook.js";

const LEAST_HEIGHT = 200; // that `ox.explore` takes
const BORDERS = 4;
const RESIZE_DELAY = 100; // milliseconds
const STOPPED = ["restarting", "autorestarting", "dead"];
const STYLE = `
  .ox-tab { overflow: auto; background: var(--jp-layout-color0); }
  .ox-tab .jp-OutputPrompt, .ox-tab .jp-OutputArea-promptOverlay { display: none; }
  .ox-tab .jp-OutputArea-child { padding: 0; }
  .ox-tab-button .jp-ToolbarButtonComponent-label { margin-left: 4px; }
  .ox-tab-message {
    max-width: 44em; margin: 20vh auto 0; padding: 0 2em; white-space: pre-wrap; overflow-wrap: anywhere;
    color: var(--jp-ui-font-color1); font: var(--jp-ui-font-size2) / 1.5 var(--jp-ui-font-family);
  }
  .ox-tab-message:empty { display: none; }`;

/**
 * The kernel starts in the model's folder, which may hold a stranger's Python files: import none of them.
 * @param {string} name
 * @param {number} height
 */
function exploringCode(name, height) {
  return `import pathlib, sys
sys.path[:] = [folder for folder in sys.path if folder]
import onnx_explorer as ox
explorer = ox.explore(pathlib.Path(${literal(name)}), height=${height})
display(explorer)`;
}

/**
 * @param {{ename: string, evalue: string}} error
 * @param {string} kernel Its name.
 */
function explain({ ename, evalue }, kernel) {
  if (ename !== "ModuleNotFoundError") return evalue || ename;
  return (
    `The kernel “${kernel}” cannot import onnx_explorer: ${evalue}.\n\n` +
    "Install onnx-explorer in its environment and press Reload, or choose another kernel at the top right."
  );
}

/** @type {(lab: Lab, app: any, context: any, rendermime: any) => any} */
export function explorerTab(lab, app, context, rendermime) {
  const { sessionContext } = context;
  const model = new lab.outputarea.OutputAreaModel({ trusted: true });
  const output = new lab.outputarea.OutputArea({ model, rendermime });
  const content = new lab.lumino.Panel();
  const tab = new lab.docregistry.DocumentWidget({ content, context });
  const message = Object.assign(document.createElement("p"), { className: "ox-tab-message", role: "status" });
  content.addClass("ox-tab");
  content.addWidget(output);
  content.node.append(Object.assign(document.createElement("style"), { textContent: STYLE }), message);

  /** @type {any} */
  let widgets;
  context.disposed.connect(() => widgets?.dispose());
  let isShown = false;
  let attempts = 0;
  const height = () => Math.max(LEAST_HEIGHT, content.node.clientHeight - BORDERS);

  /** @param {string} text To show in place of the explorer. */
  function say(text) {
    attempts++; // One that is under way has nothing more to say.
    isShown = false;
    notebookButton.enabled = false;
    model.clear();
    message.textContent = text;
  }

  async function explore() {
    const name = lab.coreutils.PathExt.basename(context.localPath);
    say(`Opening ${name}…`);
    const attempt = attempts;
    await sessionContext.ready;
    if (attempt !== attempts) return;
    if (!sessionContext.session?.kernel) return sayStopped();
    // It fails for good when there is no kernel yet.
    widgets ??= lab.widgetManager.registerWidgetManager(context, rendermime, []);
    const code = exploringCode(name, height());
    const running = lab.outputarea.OutputArea.execute(code, output, sessionContext);
    // It is rejected when the kernel stops or the tab closes.
    const reply = await running.catch(() => null);
    if (!reply || attempt !== attempts) return;
    if (reply.content.status !== "ok") return say(explain(reply.content, sessionContext.kernelDisplayName));
    message.textContent = "";
    isShown = true;
    notebookButton.enabled = true;
    fitHeight();
  }

  function sayStopped() {
    say("The kernel that showed this model has stopped. Press Reload to show it again.");
  }

  function fitHeight() {
    if (!isShown || !tab.isVisible) return;
    sessionContext.session.kernel.requestExecute({ code: `explorer.height = ${height()}`, silent: true });
  }

  /** A new kernel starts in the file's present folder, and sees packages that were just installed. */
  function reload() {
    say("Starting a kernel…");
    const name = sessionContext.session?.kernel?.name ?? sessionContext.kernelPreference.name;
    sessionContext.changeKernel({ name });
  }

  const { ToolbarButton, Toolbar } = lab.ui;
  const notebookButton = new ToolbarButton({
    label: "Open in a notebook",
    className: "ox-tab-button",
    icon: lab.ui.notebookIcon,
    tooltip: "Go on in a notebook beside this file, with the model loaded",
    onClick: () =>
      openNotebook(lab, app, context).catch((error) =>
        lab.apputils.showErrorMessage("Cannot open a notebook", error),
      ),
  });
  const reloadButton = new ToolbarButton({
    label: "Reload",
    className: "ox-tab-button",
    icon: lab.ui.refreshIcon,
    tooltip: "Read the file again",
    onClick: reload,
  });
  tab.toolbar.addItem("notebook", notebookButton);
  tab.toolbar.addItem("reload", reloadButton);
  tab.toolbar.addItem("spacer", Toolbar.createSpacerItem());
  tab.toolbar.addItem("kernelName", lab.apputils.Toolbar.createKernelNameItem(sessionContext));

  sessionContext.kernelChanged.connect(explore, tab);
  sessionContext.statusChanged.connect((/** @type {unknown} */ _, /** @type {string} */ status) => {
    if (STOPPED.includes(status)) sayStopped();
  }, tab);

  let timer = 0;
  const observer = new ResizeObserver(() => {
    clearTimeout(timer);
    timer = setTimeout(fitHeight, RESIZE_DELAY);
  });
  observer.observe(content.node);
  tab.disposed.connect(() => {
    attempts++;
    observer.disconnect();
  });
  explore();
  return tab;
}
