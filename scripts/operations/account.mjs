// The Cloudflare account, through wrangler. Secrets reach it by pipe or private file, never as arguments.

import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Failure, say } from "./command-line.mjs";

const ROOT = join(import.meta.dirname, "../..");
const NO_SUCH_WORKER = /Worker "[^"]+" not found/;
const NO_SUCH_BUCKET = /\[code: 10006\]/;

/**
 * @param {string[]} args
 * @param {import("node:child_process").SpawnSyncOptions} [options]
 */
function wrangler(args, options) {
  const program = process.env.WRANGLER ?? "wrangler";
  const { error, status, stdout, stderr } = spawnSync(program, args, { cwd: ROOT, ...options, encoding: "utf8" });
  if (error) throw error;
  const failure = status === 0 ? undefined : new Failure(`\`wrangler ${args.join(" ")}\` failed\n${stderr ?? ""}`.trim());
  return { stdout, failure };
}

export function checkLogin() {
  const { failure } = wrangler(["whoami", "--json"]);
  if (failure) throw new Failure(failure.message, "run `npx wrangler login`, or set CLOUDFLARE_API_TOKEN");
}

/** @returns {string[] | undefined} Nothing if the Worker does not exist. */
export function secretNames() {
  const { stdout, failure } = wrangler(["secret", "list", "--format", "json"]);
  if (!failure) return JSON.parse(stdout).map((/** @type {{name: string}} */ secret) => secret.name);
  if (NO_SUCH_WORKER.test(failure.message)) return undefined;
  throw failure;
}

/**
 * Changes all of them in one version of the Worker.
 * @param {Record<string, string | null>} secrets Null deletes.
 */
export function setSecrets(secrets) {
  const { failure } = wrangler(["secret", "bulk"], { input: JSON.stringify(secrets) });
  if (failure) throw failure;
}

export async function createMissingBuckets() {
  const { experimental_readRawConfig: readRawConfig } = await import("wrangler");
  const { r2_buckets: buckets = [] } = readRawConfig({ config: join(ROOT, "wrangler.toml") }).rawConfig;
  for (const { bucket_name: name } of buckets) {
    if (!name || bucketExists(name)) continue;
    say(`Creating the R2 bucket ${name}`);
    const { failure } = wrangler(["r2", "bucket", "create", name, "--no-update-config"]);
    if (failure) throw failure;
  }
}

/** @param {string} name */
function bucketExists(name) {
  const { failure } = wrangler(["r2", "bucket", "info", name, "--json"]);
  if (failure && !NO_SUCH_BUCKET.test(failure.message)) throw failure;
  return !failure;
}

/**
 * @param {string} scratch A private directory.
 * @param {string} [secret] Set as BRIDGE_SECRET in the same version.
 * @returns {string | undefined} The Worker's workers.dev address, if it has one.
 */
export function deploy(scratch, secret) {
  const args = ["deploy"];
  if (secret) {
    // JSON, because wrangler expands `$` in a dotenv file.
    const secrets = join(scratch, "secrets.json");
    writeFileSync(secrets, JSON.stringify({ BRIDGE_SECRET: secret }), { mode: 0o600 });
    args.push("--secrets-file", secrets);
  }
  const report = join(scratch, "report.ndjson");
  const env = { ...process.env, WRANGLER_OUTPUT_FILE_PATH: report };
  const { failure } = wrangler(args, { env, stdio: ["inherit", process.stderr, process.stderr] });
  if (failure) throw failure;

  /** @type {{type: string, targets?: string[]}[]} */
  const entries = readFileSync(report, "utf8").trim().split("\n").map((line) => JSON.parse(line));
  const deployed = entries.find((entry) => entry.type === "deploy");
  if (!deployed) throw new Failure("wrangler did not deploy the Worker");
  return deployed.targets?.find((target) => target.endsWith(".workers.dev"));
}
