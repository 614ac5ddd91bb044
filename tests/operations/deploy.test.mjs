import assert from "node:assert/strict";
import { existsSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Operator, SECRET, assertFails, assertSucceeds } from "./operator.mjs";

test("a first deploy makes the bucket and a private secret, runs a snippet and prints the settings", async (t) => {
  const operator = await Operator.start(t);
  const outcome = await operator.deploy();

  assertSucceeds(outcome);
  assert.match(operator.secret, /^[0-9a-f]{64}$/);
  assert.equal(statSync(operator.secretFile).mode & 0o777, 0o600);
  assert.deepEqual(operator.account.versions, [{ BRIDGE_SECRET: operator.secret }]);
  assert.deepEqual(operator.account.buckets, ["sandbridge-files"]);
  assert.equal(operator.snippets, 1);
  const [remote, shim] = outcome.stdout.match(/^\{[^]*?^\}/gm).map((text) => JSON.parse(text).mcpServers.sandbridge);
  assert.equal(remote.url, `${operator.url}/mcp`);
  assert.deepEqual(shim.args, ["mcp", "--bridge-url", operator.url, "--token-file", operator.secretFile]);
});

test("a second deploy keeps both secrets of a rotation, and the bucket", async (t) => {
  const operator = await Operator.deployed(t);
  const secrets = { BRIDGE_SECRET: SECRET, BRIDGE_SECRET_PREVIOUS: "an-older-secret" };
  operator.change({ versions: [secrets] });

  assertSucceeds(await operator.deploy());
  assert.deepEqual(operator.account.versions, [secrets, secrets]);
  assert.deepEqual(operator.account.buckets, ["sandbridge-files"]);
});

test("a different or missing local secret never replaces the Worker's", async (t) => {
  const operator = await Operator.deployed(t);
  writeFileSync(operator.secretFile, "another-secret");
  assertFails(await operator.deploy(), /deployed, but could not be checked: it refuses the secret/);
  assert.equal(operator.secret, "another-secret");

  rmSync(operator.secretFile);
  assertFails(await operator.deploy(), /deployed, but could not be checked: there is no secret/);
  assert.deepEqual(operator.files, []);
  assert.deepEqual(operator.secrets, { BRIDGE_SECRET: SECRET });
});

test("a Worker from a plain `wrangler deploy` gets its first secret", async (t) => {
  const operator = await Operator.start(t);
  operator.change({ versions: [{}] });
  assertSucceeds(await operator.deploy());
  assert.deepEqual(operator.secrets, { BRIDGE_SECRET: operator.secret });
});

test("ClawQL's token is taken from a file, even one saved on Windows", async (t) => {
  const operator = await Operator.start(t);
  writeFileSync(join(operator.home, "clawql token"), `\uFEFF${SECRET}\r\n\r\n`);
  assertSucceeds(await operator.deploy("--secret-file", "clawql token"));
  assert.deepEqual(operator.secrets, { BRIDGE_SECRET: SECRET });
  assert.ok(!existsSync(operator.secretFile));
});

test("a file that holds anything but a secret is refused before the account is touched", async (t) => {
  const operator = await Operator.start(t);
  assertFails(await operator.deploy("--secret-file", "given"), /there is no file at .*given/);
  for (const [content, message] of [
    [" \n", /is empty/],
    [`${SECRET}\n${SECRET}\n`, /more than one line/],
    [`CLAWQL_CLOUDFLARE_SANDBOX_API_TOKEN=${SECRET}`, /NAME=VALUE/],
    [`Bearer ${SECRET}`, /more than one word/],
    [`"${SECRET}"`, /quotes/],
    [Buffer.from(SECRET, "utf16le"), /cannot carry/],
  ]) {
    writeFileSync(join(operator.home, "given"), content);
    assertFails(await operator.deploy("--secret-file", "given"), message);
  }
  assert.deepEqual(operator.account.calls, []);
});

test("nothing is deployed while a tool or the account fails", async (t) => {
  const operator = await Operator.start(t);
  operator.env = { WRANGLER_DOCKER_BIN: "false" };
  assertFails(await operator.deploy(), /needs a running Docker/);

  operator.env = {};
  for (const [failBefore, message] of [
    ["whoami", /wrangler login/],
    ["secret list", /secret list.* failed\n.*Authentication error/],
    ["r2 bucket info", /r2 bucket info.* failed\n.*Authentication error/],
  ]) {
    operator.change({ failBefore });
    assertFails(await operator.deploy(), message);
  }
  assert.deepEqual([operator.account.versions, operator.account.buckets], [[], []]);
});

test("a deploy whose answer was lost is repeated with the same secret", async (t) => {
  const operator = await Operator.start(t);
  operator.change({ failAfter: "deploy" });
  assertFails(await operator.deploy(), /wrangler deploy.* failed/);
  const first = operator.secret;

  operator.change({ failAfter: null });
  assertSucceeds(await operator.deploy());
  assert.deepEqual([operator.secret, operator.secrets], [first, { BRIDGE_SECRET: first }]);
});

test("the check waits for a new version, and reports a snippet that does not run", async (t) => {
  const operator = await Operator.start(t);
  operator.change({ versions: [{}] });
  operator.lag = 2;
  assertSucceeds(await operator.deploy("--wait", "60"));

  operator.result = { stdout: "", stderr: "no container could be started", exitCode: -1, success: false };
  assertFails(await operator.deploy(), /a snippet did not run.*no container could be started/);
});

test("a Worker without a workers.dev address needs --url", async (t) => {
  const operator = await Operator.start(t);
  operator.change({ targets: ["bridge.invalid (custom domain)"] });
  assertFails(await operator.run("deploy"), /no workers.dev address.*\nhint: give --url/);
});
