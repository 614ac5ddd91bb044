// Usage: dev-config.mjs DIRECTORY NAME
// Writes DIRECTORY/wrangler.json, which is wrangler.toml pointed at the Worker and the Dockerfile
// in that directory, and prints the port that it will listen on.

import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { experimental_readRawConfig as readRawConfig } from "wrangler";

const HOST = "127.0.0.1";

/** @param {string} wanted A port, or 0 for any. */
async function freePort(wanted) {
  try {
    const server = createServer().listen(Number(wanted), HOST);
    await once(server, "listening");
    const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
    server.close();
    return port;
  } catch (error) {
    console.error(`error: cannot use PORT=${wanted}: ${/** @type {Error} */ (error).message}`);
    return process.exit(1);
  }
}

const [directory, name] = process.argv.slice(2);
const port = await freePort(process.env.PORT || "8787");
const { rawConfig } = readRawConfig({ config: join(import.meta.dirname, "../../wrangler.toml") });

const keys = (process.env.SANDBRIDGE_SECRET ?? "").split(",").map((secret) => secret.split("@")[0]?.trim());
const config = {
  ...rawConfig,
  name,
  main: "worker/index.js",
  build: undefined,
  containers: rawConfig.containers?.map((container) => ({
    ...container,
    images: { runtime: { dockerfile: "image/Dockerfile" } },
  })),
  // wrangler takes the secrets named here from its environment, and keeps them out of its log.
  secrets: { required: Object.keys(process.env).filter((key) => /^(BRIDGE_SECRET|SANDBRIDGE_)/.test(key) || keys.includes(key)) },
  vars: Object.fromEntries(Object.entries(rawConfig.vars ?? {}).filter(([key]) => !(key in process.env))),
  dev: { ip: HOST, port, inspector_port: 0 },
};
writeFileSync(join(directory, "wrangler.json"), JSON.stringify(config));
console.log(String(port));
