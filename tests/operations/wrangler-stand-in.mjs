#!/usr/bin/env node
// Stands in for wrangler's account commands. The account is the JSON file that ACCOUNT names:
// every call is recorded in it, and every change of secrets adds a version.

import { appendFileSync, readFileSync, statSync, writeFileSync } from "node:fs";

const args = process.argv.slice(2);
const account = JSON.parse(readFileSync(process.env.ACCOUNT, "utf8"));
const secrets = account.versions.at(-1);
account.calls.push(args);
process.on("exit", () => writeFileSync(process.env.ACCOUNT, JSON.stringify(account)));

function fail(message) {
  console.error(`✘ [ERROR] ${message}`);
  process.exit(1);
}

function addVersion(changes) {
  const merged = Object.entries({ ...secrets, ...changes });
  account.versions.push(Object.fromEntries(merged.filter(([, value]) => value !== null)));
}

const commands = {
  whoami: () => console.log('{"loggedIn":true}'),
  "secret list"() {
    if (!secrets) fail('Worker "sandbridge" not found.');
    console.log(JSON.stringify(Object.keys(secrets).map((name) => ({ name, type: "secret_text" }))));
  },
  "secret bulk": () => addVersion(JSON.parse(readFileSync(0, "utf8"))),
  "r2 bucket info"() {
    if (!account.buckets.includes(args[3])) fail("The specified bucket does not exist. [code: 10006]");
  },
  "r2 bucket create": () => account.buckets.push(args[3]),
  deploy() {
    const file = args.includes("--secrets-file") && args[args.indexOf("--secrets-file") + 1];
    if (file && statSync(file).mode & 0o077) fail("others can read the secrets file");
    addVersion(file ? JSON.parse(readFileSync(file, "utf8")) : {});
    const report = [{ type: "wrangler-session" }, { type: "deploy", targets: account.targets }];
    for (const entry of report) appendFileSync(process.env.WRANGLER_OUTPUT_FILE_PATH, `${JSON.stringify(entry)}\n`);
  },
};

const command = Object.keys(commands).find((name) => args.join(" ").startsWith(name));
if (!command) fail(`Unknown command: ${args.join(" ")}`);
if (account.failBefore === command) fail("Authentication error [code: 10000]");
commands[command]();
if (account.failAfter === command) fail("fetch failed");
