/** Starts an exported page: unpacks its contents, and hands them to the same loader as the widget's. */
const packed = Uint8Array.from(atob(document.getElementById("contents")?.textContent ?? ""), (each) =>
  each.charCodeAt(0),
);
const contents = await new Response(
  new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip")),
).json();
const loader = await import(URL.createObjectURL(new Blob([contents.loader], { type: "text/javascript" })));
/** @type {Record<string, unknown>} */
const traits = { _bundle: contents.bundle, contents };
const model = { get: (/** @type {string} */ name) => traits[name] };
await loader.default.render({ model, el: document.querySelector("main") });

export {};
