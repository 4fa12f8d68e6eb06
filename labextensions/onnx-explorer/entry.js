/**
 * What JupyterLab loads: the container that a bundler would make, written out so that nothing needs building.
 * The files are not in `static/`, which browsers are told to cache for ever.
 */
{
  const here = /** @type {HTMLScriptElement} */ (document.currentScript).src;
  /** @type {Record<string, Record<string, {get: () => Promise<() => unknown>}>>} By name, then version. */
  let shared;

  /** @param {string} name A package that JupyterLab or another extension shares. */
  const library = async (name) => (await Object.values(shared[name])[0].get())();

  const page = /** @type {any} */ (window);
  page._JUPYTERLAB ??= {};
  page._JUPYTERLAB["onnx-explorer"] = {
    /** @param {typeof shared} scope */
    init(scope) {
      shared = scope;
    },
    /** @param {string} path */
    async get(path) {
      const { makePlugin } = await import(new URL(path, here).href);
      const plugin = await makePlugin(library);
      return () => ({ __esModule: true, default: plugin });
    },
  };
}
