// Drives a tab of Chromium over its DevTools protocol.
const { once } = require("node:events");

async function openTab(devtools) {
  const socket = new WebSocket(devtools);
  await once(socket, "open");
  const waiting = new Map();
  const failures = [];
  socket.addEventListener("message", ({ data }) => {
    const message = JSON.parse(data);
    if (message.method === "Network.loadingFailed") failures.push(message.params.errorText);
    waiting.get(message.id ?? message.method)?.(message.result);
  });
  const next = (key) => new Promise((resolve) => waiting.set(key, resolve));
  let [id, sessionId] = [0];
  const send = (method, params) => {
    socket.send(JSON.stringify({ id: ++id, sessionId, method, params }));
    return next(id);
  };
  const { targetId } = await send("Target.createTarget", { url: "about:blank" });
  ({ sessionId } = await send("Target.attachToTarget", { targetId, flatten: true }));
  await send("Page.enable");
  await send("Network.enable");
  const evaluate = async (expression) => (await send("Runtime.evaluate", { expression, awaitPromise: true })).result.value;
  const load = async (cause) => {
    await Promise.all([next("Page.loadEventFired"), cause()]);
    return evaluate("document.body.innerText");
  };
  const submit = async (text) => {
    await evaluate("document.querySelector('input').focus()");
    await send("Input.insertText", { text });
    return load(() => evaluate("document.querySelector('button').click()"));
  };
  return { send, failures, evaluate, submit, visit: (url) => load(() => send("Page.navigate", { url })) };
}

module.exports = { openTab };
