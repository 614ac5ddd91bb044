import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { assertWranglerAccepts } from "./real-wrangler.mjs";

test("the check of command lines refuses what wrangler would", () => {
  assertWranglerAccepts(["secret", "list", "--format", "json"]);
  for (const wrong of ["secret lists", "secret list --json", "secret list --format csv", "r2 bucket create", "whoami x"]) {
    assert.throws(() => assertWranglerAccepts(wrong.split(" ")), undefined, wrong);
  }
});

test("wrangler's source still has what the stand-in imitates", () => {
  const source = readFileSync(new URL(import.meta.resolve("wrangler")), "utf8");
  const behaviours = {
    "a missing Worker's message": /`Worker "\$\{scriptName\}".{0,60} not found\./,
    "a missing bucket's code": /getR2Bucket[^]{0,300}code === 10006/,
    "null deletes a secret": /function putBulkSecrets[^]{0,600}secrets\[key\] = null/,
    "a deploy keeps the other secrets": /keepSecrets: true/,
    "a deploy reports its targets": /type: "deploy",[^}]{0,300}targets: result\.targets/,
    "where it reports them": /"WRANGLER_OUTPUT_FILE_PATH"/,
  };
  for (const [behaviour, pattern] of Object.entries(behaviours)) assert.ok(pattern.test(source), behaviour);
});
