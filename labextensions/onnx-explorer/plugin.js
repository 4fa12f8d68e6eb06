/** The JupyterLab plugin. JupyterLab's own objects are typed `any`, as its declarations are not installed. */

import { explorerTab } from "./explorer-tab.js";
import { FILE_TYPE, MODEL_NAME, modelFactory, protectFile } from "./model-file.js";
import { runFirstCell } from "./notebook.js";

const FACTORY = "ONNX Explorer";
const LIBRARIES = {
  application: "@jupyterlab/application",
  apputils: "@jupyterlab/apputils",
  coreutils: "@jupyterlab/coreutils",
  docregistry: "@jupyterlab/docregistry",
  lumino: "@lumino/widgets",
  notebook: "@jupyterlab/notebook",
  outputarea: "@jupyterlab/outputarea",
  rendermime: "@jupyterlab/rendermime",
  ui: "@jupyterlab/ui-components",
  widgetManager: "@jupyter-widgets/jupyterlab-manager",
};

/** @typedef {Record<keyof typeof LIBRARIES, any>} Lab */

/** @param {(name: string) => Promise<unknown>} library */
export async function makePlugin(library) {
  const loading = Object.entries(LIBRARIES).map(async ([key, name]) => [key, await library(name)]);
  /** @type {Lab} */
  const lab = Object.fromEntries(await Promise.all(loading));
  return {
    id: "onnx-explorer:plugin",
    description: "Opens .onnx and .ort files in the explorer.",
    autoStart: true,
    requires: [lab.rendermime.IRenderMimeRegistry, lab.notebook.INotebookTracker],
    optional: [lab.application.ILayoutRestorer],
    /** @type {(app: any, rendermime: any, notebooks: any, restorer: any) => void} */
    activate(app, rendermime, notebooks, restorer) {
      openModelFiles(lab, app, rendermime, restorer);
      runViewedNotebook(lab, notebooks);
    },
  };
}

/** @type {(lab: Lab, app: any, rendermime: any, restorer: any) => void} */
function openModelFiles(lab, app, rendermime, restorer) {
  const tabs = new lab.apputils.WidgetTracker({ namespace: "onnx-explorer" });
  const icon = lab.ui.treeViewIcon;

  /**
   * Unlike JupyterLab's `shutdownOnClose`, this also stops a kernel that is still starting.
   * @param {any} sessionContext Of a closed tab.
   */
  async function stopKernel(sessionContext) {
    await sessionContext.initialize();
    const { path } = sessionContext;
    const isShown = tabs.find((/** @type {any} */ tab) => tab.context.sessionContext.path === path);
    if (!isShown) await app.serviceManager.sessions.stopIfNeeded(path);
  }

  class TabFactory extends lab.docregistry.ABCWidgetFactory {
    /** @param {any} context */
    createNewWidget(context) {
      protectFile(lab, context);
      const tab = explorerTab(lab, app, context, rendermime.clone());
      tab.title.icon = icon;
      tabs.add(tab);
      context.pathChanged.connect(() => tabs.save(tab), tab);
      tab.disposed.connect(() => stopKernel(context.sessionContext));
      return tab;
    }
  }

  app.docRegistry.addFileType({ ...FILE_TYPE, icon });
  app.docRegistry.addModelFactory(modelFactory(lab));
  app.docRegistry.addWidgetFactory(
    Reflect.construct(TabFactory, [
      {
        name: FACTORY,
        modelName: MODEL_NAME,
        fileTypes: [FILE_TYPE.name],
        defaultFor: [FILE_TYPE.name],
        readOnly: true,
        preferKernel: true,
        canStartKernel: true,
      },
    ]),
  );
  // After a reload of the page the tab comes back, so its kernel is not left behind.
  restorer?.restore(tabs, {
    command: "docmanager:open",
    args: (/** @type {any} */ tab) => ({ path: tab.context.path, factory: FACTORY }),
    name: (/** @type {any} */ tab) => tab.context.path,
  });
}

/**
 * Show the picture in the notebook of `onnx-explorer view`. The server names the notebook and the code:
 * if a notebook or a link could ask for this, opening one would run a stranger's code.
 * @type {(lab: Lab, notebooks: any) => void}
 */
function runViewedNotebook(lab, notebooks) {
  const path = lab.coreutils.PageConfig.getOption("onnxExplorerPath");
  const code = lab.coreutils.PageConfig.getOption("onnxExplorerCode");
  notebooks.widgetAdded.connect((/** @type {unknown} */ _, /** @type {any} */ panel) => {
    if (panel.context.path === path) runFirstCell(lab, panel, code);
  });
}
