// Has `fetch` use the sandbox's proxy. Node does that by itself only in recent versions, and at a cost to every start.
"use strict";

const LOCAL = /^(localhost|127\.[\d.]+|0\.0\.0\.0|\[?::1\]?)$/;

/**
 * @param {{hostname: string, protocol: string, port: string, servername?: string}} to
 * @param {(error: Error | null, socket?: import("net").Socket) => void} done
 */
function connect(to, done) {
  const isSecure = to.protocol === "https:";
  const host = to.hostname.replace(/^\[|\]$/g, "");
  const port = Number(to.port) || (isSecure ? 443 : 80);
  /** @param {import("net").Socket} socket */
  const use = (socket) => {
    socket.setNoDelay(true);
    if (!isSecure) return done(null, socket);
    const secure = require("tls").connect({ socket, host, servername: to.servername || undefined });
    secure.once("error", done).once("secureConnect", () => done(null, secure.off("error", done)));
  };
  if (LOCAL.test(host) || !process.env.HTTPS_PROXY) {
    const socket = require("net").connect({ host, port, autoSelectFamily: true });
    return void socket.once("error", done).once("connect", () => use(socket.off("error", done)));
  }
  const proxy = new URL(process.env.HTTPS_PROXY);
  const path = `${host.includes(":") ? `[${host}]` : host}:${port}`;
  const headers = { host: path, "proxy-authorization": `Basic ${btoa(`${proxy.username}:${proxy.password}`)}` };
  require("http")
    .request({ host: proxy.hostname, port: proxy.port, method: "CONNECT", path, headers, agent: false })
    .once("error", done)
    .once("connect", (response, socket) => {
      if (response.statusCode === 200) return use(socket);
      socket.destroy();
      done(new Error(`the sandbox's proxy answered ${response.statusCode} for ${path}`));
    })
    .end();
}

const global = /** @type {any} */ (globalThis);
let isRouted = false;

function route() {
  isRouted = true;
  // This loads undici, which then keeps its dispatcher under a well-known symbol.
  void global.Response;
  const key = [2, 1].map((version) => Symbol.for(`undici.globalDispatcher.${version}`)).find((it) => global[it]);
  if (key && global[key].constructor.name === "Agent") global[key] = new global[key].constructor({ connect });
}

const usual = global.fetch;
if (usual) {
  /** @param {unknown[]} parameters */
  global.fetch = function fetch(...parameters) {
    if (!isRouted) route();
    return usual(...parameters);
  };
}
