// Calls a tool at BRIDGE_URL's /mcp with the official TypeScript SDK, and prints the result object.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");

async function call(name, json) {
  const { BRIDGE_URL, BRIDGE_SECRET } = process.env;
  const requestInit = { headers: { authorization: `Bearer ${BRIDGE_SECRET}` } };
  const client = new Client({ name: "sdk-test", version: "1" });
  await client.connect(new StreamableHTTPClientTransport(new URL("/mcp", BRIDGE_URL), { requestInit }));
  await client.listTools();
  const result = await client.callTool({ name, arguments: JSON.parse(json) });
  console.log(result.content[0].text);
  await client.close();
}

call(...process.argv.slice(2));
