/**
 * A model's file as a JupyterLab document. Only the kernel reads it, and nothing writes it.
 * @import { Lab } from "./plugin.js"
 */

export const MODEL_NAME = "onnx-explorer";
export const FILE_TYPE = {
  name: "onnx-model",
  displayName: "ONNX model",
  extensions: [".onnx", ".ort"],
  mimeTypes: ["application/octet-stream"],
  fileFormat: "base64",
};

/** @param {Lab} lab */
export function modelFactory(lab) {
  class EmptyDocument extends lab.docregistry.DocumentModel {
    get defaultKernelName() {
      return "python3";
    }
    get defaultKernelLanguage() {
      return "python";
    }
    // The widget manager takes this for a notebook: it looks for saved widgets, and may mark it as changed.
    getMetadata() {}
    setMetadata() {}
    get dirty() {
      return false;
    }
    set dirty(_) {}
  }
  return {
    name: MODEL_NAME,
    contentType: "file",
    fileFormat: null, // The browser fetches none of the content.
    createNew: () => Object.assign(new EmptyDocument(), { readOnly: true }),
    preferredLanguage: () => "python",
    dispose() {},
  };
}

/**
 * JupyterLab offers to save even a read-only document, and copies any file that it opens to a checkpoint.
 * @param {Lab} lab
 * @param {any} context
 */
export function protectFile(lab, context) {
  Object.assign(context, {
    async save() {},
    async saveAs() {
      await lab.apputils.showErrorMessage(
        "This tab only shows the model",
        "To copy the model with its external data, use ox.save in a notebook.",
      );
      return false;
    },
    async createCheckpoint() {},
    listCheckpoints: async () => [],
  });
}
