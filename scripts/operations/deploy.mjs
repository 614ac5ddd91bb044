// The body of scripts/deploy. The first argument is a private directory.

import { spawnSync } from "node:child_process";
import * as account from "./account.mjs";
import { Bridge, eventually } from "./bridge.mjs";
import { Failure, parseArguments, run, say, seconds } from "./command-line.mjs";
import { DEFAULT_PATH, SecretFile, newSecret } from "./secret-file.mjs";

const STRONG_LENGTH = 32;

await run(async () => {
  const [scratch, ...args] = process.argv.slice(2);
  const { values: options } = parseArguments({
    args,
    options: { "secret-file": { type: "string" }, url: { type: "string" }, wait: { type: "string", default: "300" } },
  });
  const patience = { wait: seconds("--wait", options.wait), settle: 0 };
  const givenBridge = options.url === undefined ? undefined : new Bridge(options.url);
  const file = new SecretFile(options["secret-file"] ?? DEFAULT_PATH);
  // A mistyped --secret-file must not become a new secret that no caller has.
  const knownSecret = options["secret-file"] !== undefined || file.exists() ? file.read() : undefined;

  checkDocker();
  account.checkLogin();
  const isFirstTime = !account.secretNames()?.includes("BRIDGE_SECRET");
  await account.createMissingBuckets();
  const secret = knownSecret ?? (isFirstTime ? createSecret(file) : undefined);
  if (secret && secret.length < STRONG_LENGTH) say("warning: the secret is short; replace it with scripts/rotate-secret");
  if (!isFirstTime) say("The Worker already has a secret, and keeps it");

  const url = account.deploy(scratch, isFirstTime ? secret : undefined);
  const bridge = givenBridge ?? (url ? new Bridge(url) : undefined);
  if (!bridge) throw new Failure("the Worker was deployed, but has no workers.dev address to check", "give --url");
  if (!secret) throw notChecked(`there is no secret in ${file.path}`);
  if (!isFirstTime && (await bridge.standingOf(secret)) === "refused") {
    throw notChecked(`it refuses the secret in ${file.path}`);
  }

  say(`Running a snippet at ${bridge.url}`);
  await eventually(patience, () => bridge.runSnippet(secret));
  printHostSettings(bridge.url, file.path);
});

function checkDocker() {
  const docker = process.env.WRANGLER_DOCKER_BIN ?? "docker";
  for (const args of [["version"], ["buildx", "version"]]) {
    if (spawnSync(docker, args).status === 0) continue;
    throw new Failure(`\`docker ${args.join(" ")}\` failed`, "wrangler needs a running Docker with buildx");
  }
}

/** @param {SecretFile} file */
function createSecret(file) {
  const secret = newSecret();
  file.write(secret);
  say(`Made a secret in ${file.path}`);
  return secret;
}

/** @param {string} reason */
function notChecked(reason) {
  return new Failure(
    `the Worker was deployed, but could not be checked: ${reason}`,
    "give its secret with --secret-file or, if that is lost, run `scripts/rotate-secret revoke`",
  );
}

/**
 * @param {string} url
 * @param {string} secretPath
 */
function printHostSettings(url, secretPath) {
  const remote = { type: "http", url: `${url}/mcp`, headers: { Authorization: "Bearer ${SANDBRIDGE_TOKEN}" } };
  const shim = { command: "sandbridge", args: ["mcp", "--bridge-url", url, "--token-file", secretPath] };
  console.log(`The bridge works. For an MCP host, with SANDBRIDGE_TOKEN set to the secret in ${secretPath}:

${JSON.stringify({ mcpServers: { sandbridge: remote } }, null, 2)}

Or through "sandbridge mcp", which can also upload local files, and follows a rotation without a restart:

${JSON.stringify({ mcpServers: { sandbridge: shim } }, null, 2)}

\`sandbridge install HOST\` with those two flags writes such an entry. The secret is the operator's, so give anyone else a
token of their own: \`sandbridge tokens add NAME\`, with the same flags.

For ClawQL, with the secret as CLAWQL_CLOUDFLARE_SANDBOX_API_TOKEN:

CLAWQL_SANDBOX_BRIDGE_URL=${url}`);
}
