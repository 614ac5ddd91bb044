// Usage: api-mock.cjs PEM. An API on loopback, with and without TLS. It lists its requests at /seen, and ends with its stdin.
"use strict";

const { createHash } = require("crypto");
const { EventEmitter, once } = require("events");
const { readFileSync } = require("fs");
const { setTimeout: sleep } = require("timers/promises");
const zlib = require("zlib");
const { WebSocketServer } = require("ws");

const seen = [];
const gates = new EventEmitter();
const event = (text) => `data: ${JSON.stringify({ choices: [{ index: 0, delta: { content: text } }] })}\n\n`;

const SPELLINGS = {
  plain: (key) => key,
  percent: encodeURIComponent,
  json: (key) => key.replaceAll("/", "\\/").replaceAll("+", "\\u002B"),
  html: (key) => key.replaceAll("/", "&#x2F;").replaceAll("+", "&#43;"),
  base64: (key) => Buffer.from(key).toString("base64"),
  hex: (key) => Buffer.from(key).toString("hex"),
};
const CODINGS = { gzip: zlib.gzipSync, br: zlib.brotliCompressSync, deflate: zlib.deflateSync };

// A 401 that quotes the key, in its body and in an address.
async function quote(key, query, response) {
  const body = `no such key: <${SPELLINGS[query.get("spelling")](key)}>`;
  const delivery = query.get("delivery");
  const coding = delivery in CODINGS && { "content-encoding": delivery };
  response.writeHead(401, { location: `/again?key=${encodeURIComponent(key)}`, ...coding });
  if (delivery !== "bytes") return response.end(coding ? CODINGS[delivery](body) : body);
  for (const character of body) {
    response.write(character);
    await sleep(2);
  }
  return response.end();
}

async function answer(request, response) {
  const { pathname, searchParams } = new URL(request.url, "http://mock");
  if (pathname === "/seen") return response.end(JSON.stringify(seen));
  seen.push({ url: request.url, headers: request.headers });
  const hash = createHash("sha256");
  for await (const chunk of request) hash.update(chunk);

  if (pathname.endsWith("/info/refs")) return response.end(`${"1".repeat(40)}\trefs/heads/main\n`);
  if (pathname.endsWith("/HEAD")) return response.end("ref: refs/heads/main\n");
  if (pathname === "/redirect") return response.writeHead(302, { location: searchParams.get("to") }).end();
  if (pathname === "/hash") return response.end(hash.digest("hex"));
  if (pathname === "/large") return response.end(Buffer.alloc(30_000_000, "x"));
  const key = request.headers["x-api-key"] ?? request.headers.authorization;
  if (pathname === "/reflect") return response.writeHead(200, { "x-back": key }).end();
  if (pathname === "/quote") return quote(key, searchParams, response);
  if (pathname === "/never") return undefined;
  if (pathname === "/go-on") gates.emit(request.headers["x-gate"]);
  if (pathname === "/v1/chat/completions") {
    // The second part comes only once the client shows that it has the first.
    response.writeHead(200, { "content-type": "text/event-stream" }).write(event("first"));
    await once(gates, request.headers["x-gate"]);
    return response.end(`${event("second")}data: [DONE]\n\n`);
  }
  return response.end("hello");
}

// A WebSocket that greets with the key that it was given, if any, and then echoes.
function converse(socket, request) {
  seen.push({ url: request.url, headers: request.headers });
  socket.send(request.headers["x-api-key"] ?? "hello");
  socket.on("message", (data, binary) => (String(data) === "bye" ? socket.close(4000, "bye") : socket.send(data, { binary })));
  socket.on("error", () => {});
}

async function listen(server) {
  new WebSocketServer({ server, perMessageDeflate: true }).on("connection", converse);
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}

const pem = readFileSync(process.argv[2]);
const servers = [require("http").createServer(answer), require("https").createServer({ key: pem, cert: pem }, answer)];
Promise.all(servers.map(listen)).then((ports) => console.log(ports.join(" ")));
process.stdin.resume().on("end", () => process.exit());
