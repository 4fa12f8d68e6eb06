// Stands in for anywidget and the kernel's connection: messages go straight to the Python object.
async ({ state }) => {
  const listeners = new Map();
  const emit = (event, ...values) => [...(listeners.get(event) ?? [])].forEach((listener) => listener(...values));
  window.deliver = (messages) => {
    for (const message of messages) {
      if (message.method === "custom") emit("msg:custom", message.content);
      else {
        Object.assign(state, message.state);
        for (const name of Object.keys(message.state)) emit(`change:${name}`);
      }
    }
  };
  window.emit = emit;
  const model = {
    get: (name) => state[name],
    on: (event, listener) => listeners.set(event, [...(listeners.get(event) ?? []), listener]),
    off: (event, listener) => listeners.set(event, listeners.get(event).filter((each) => each !== listener)),
    send: (message) => window.isKernelBusy || window.toPython(JSON.stringify(message)).then(JSON.parse).then(window.deliver),
  };
  const loader = await import(URL.createObjectURL(new Blob([state._esm], { type: "text/javascript" })));
  window.dispose = await loader.default.render({ model, el: document.body.appendChild(document.createElement("div")) });
};
