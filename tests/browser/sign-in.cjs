// Connects the official TypeScript SDK to a bridge by OAuth, signs in on its page in Chromium, and prints what was seen.
const { once } = require("node:events");
const { writeFileSync } = require("node:fs");
const { createServer } = require("node:http");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
const { openTab } = require("./tab.cjs");

const [bridge, token, devtools, screenshot] = process.argv.slice(2);

async function main() {
  const kept = {};
  const callback = createServer((request, response) => {
    kept.code ??= new URL(request.url, bridge).searchParams.get("code");
    response.end("Back at the client");
  }).listen(0, "127.0.0.1");
  await once(callback, "listening");
  const redirectUrl = `http://127.0.0.1:${callback.address().port}/callback`;
  const authProvider = {
    redirectUrl,
    clientMetadata: { client_name: "Notes <b>& Co</b>", redirect_uris: [redirectUrl] },
    clientInformation: () => kept.client,
    saveClientInformation: (client) => void (kept.client = client),
    tokens: () => kept.tokens,
    saveTokens: (tokens) => void (kept.tokens = tokens),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
    redirectToAuthorization: (url) => void (kept.page = url.href),
  };
  const transport = () => new StreamableHTTPClientTransport(new URL("/mcp", bridge), { authProvider });
  const turn = async (input) => {
    const client = new Client({ name: "sdk-test", version: "1" });
    await client.connect(transport());
    return JSON.parse((await client.callTool({ name: "execute_python", arguments: input })).content[0].text);
  };

  const seen = { refusal: await turn({}).catch(String) };
  const tab = await openTab(devtools);
  seen.page = await tab.visit(kept.page);
  writeFileSync(screenshot, (await tab.send("Page.captureScreenshot")).data, "base64");
  seen.wrong = await tab.submit("not a token");
  seen.right = await tab.submit(token);
  await transport().finishAuth(kept.code);

  const { sessionId } = await turn({ code: "x = 6" });
  kept.tokens.access_token = "expired";
  seen.value = (await turn({ code: "x * 7", sessionId })).value;
  console.log(JSON.stringify(seen));
  process.exit();
}

main();
