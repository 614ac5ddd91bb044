// Runs the official conformance tool, with these arguments, against BRIDGE_URL's /mcp.
// The tool cannot send a bearer, so it goes through a loopback proxy that adds one.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, request } from "node:http";

const { BRIDGE_URL, BRIDGE_SECRET, NODE_PATH } = process.env;

const proxy = createServer((incoming, outgoing) => {
  const headers = { ...incoming.headers, authorization: `Bearer ${BRIDGE_SECRET}` };
  const options = { method: incoming.method, headers, agent: false };
  const forwarded = request(BRIDGE_URL + incoming.url, options, (answer) =>
    answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
  );
  incoming.pipe(forwarded).on("error", () => outgoing.destroy());
});
await once(proxy.listen(0, "127.0.0.1"), "listening");

const tool = `${NODE_PATH}/@modelcontextprotocol/conformance/dist/index.js`;
const url = `http://127.0.0.1:${proxy.address().port}/mcp`;
const args = [tool, "server", "--url", url, ...process.argv.slice(2)];
const [code] = await once(spawn(process.execPath, args, { stdio: "inherit" }), "exit");
process.exit(code ?? 1);
