import assert from "node:assert/strict";
import { chmodSync, lstatSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Operator, SECRET, assertFails, assertSucceeds } from "./operator.mjs";

async function twice(operator, step) {
  assertSucceeds(await operator.rotate(step));
  assertSucceeds(await operator.rotate(step));
}

test("a planned rotation locks nobody out, however slowly it spreads and however often a step is run", async (t) => {
  const operator = await Operator.deployed(t);
  operator.lag = 3;
  await twice(operator, "begin");
  const fresh = operator.secret;
  await twice(operator, "finish");

  assert.match(fresh, /^[0-9a-f]{64}$/);
  assert.deepEqual(operator.account.versions, [
    { BRIDGE_SECRET: SECRET },
    { BRIDGE_SECRET: fresh, BRIDGE_SECRET_PREVIOUS: SECRET },
    { BRIDGE_SECRET: fresh },
  ]);
  assert.deepEqual([operator.lockouts, operator.secret, operator.files], [0, fresh, ["token"]]);
});

for (const failure of ["failBefore", "failAfter"]) {
  test(`an interrupted begin is resumed with the same secret (${failure})`, async (t) => {
    const operator = await Operator.deployed(t);
    operator.change({ [failure]: "secret bulk" });
    assertFails(await operator.rotate("begin"), /secret bulk` failed/);
    assert.equal(operator.secret, SECRET);
    const fresh = readFileSync(`${operator.secretFile}.next`, "utf8").trim();

    operator.change({ [failure]: null });
    assertFails(await operator.rotate("finish"), /interrupted/);
    assertSucceeds(await operator.rotate("begin"));
    assert.deepEqual(operator.account.versions.slice(1), [{ BRIDGE_SECRET: fresh, BRIDGE_SECRET_PREVIOUS: SECRET }]);
    assert.deepEqual([operator.lockouts, operator.secret], [0, fresh]);
  });
}

test("callers keep the old secret while the bridge does not take the new one", async (t) => {
  const operator = await Operator.deployed(t);
  operator.lag = Infinity;
  assertFails(await operator.rotate("begin", "--wait", "0"), /should be current is refused/);
  assert.equal(operator.secret, SECRET);
});

test("finish fails while the old secret still works", async (t) => {
  const operator = await Operator.deployed(t);
  assertSucceeds(await operator.rotate("begin"));
  operator.lag = Infinity;
  assertFails(await operator.rotate("finish", "--wait", "0"), /should be refused is previous/);
});

test("a stale file can neither begin nor finish a rotation", async (t) => {
  const operator = await Operator.deployed(t);
  const versions = [{ BRIDGE_SECRET: "rotated-by-a-colleague", BRIDGE_SECRET_PREVIOUS: SECRET }];
  operator.change({ versions });
  assertFails(await operator.rotate("begin"), /not the bridge's current one: it is previous/);
  assertFails(await operator.rotate("finish"), /not the bridge's current one: it is previous/);
  assert.deepEqual(operator.account.versions, versions);
});

test("a rollback keeps both secrets working until it is finished", async (t) => {
  const operator = await Operator.deployed(t);
  assertFails(await operator.rotate("rollback"), /no rotation to roll back/);
  assertSucceeds(await operator.rotate("begin"));
  const abandoned = operator.secret;
  await twice(operator, "rollback");
  assertSucceeds(await operator.rotate("finish"));

  assert.deepEqual(operator.account.versions.slice(2), [
    { BRIDGE_SECRET: SECRET, BRIDGE_SECRET_PREVIOUS: abandoned },
    { BRIDGE_SECRET: SECRET },
  ]);
  assert.deepEqual([operator.lockouts, operator.secret, operator.files], [0, SECRET, ["token"]]);
});

test("revoke retires both secrets of a rotation in one version", async (t) => {
  const operator = await Operator.deployed(t);
  assertSucceeds(await operator.rotate("begin"));
  const leaked = [SECRET, operator.secret];
  assertSucceeds(await operator.rotate("revoke"));

  assert.ok(!leaked.includes(operator.secret));
  assert.deepEqual(operator.account.versions.slice(2), [{ BRIDGE_SECRET: operator.secret }]);
  assert.deepEqual(operator.files, ["token"]);
});

test("an interrupted revoke cannot bring a leaked secret back, and can be repeated", async (t) => {
  const operator = await Operator.deployed(t);
  assertSucceeds(await operator.rotate("begin"));
  operator.change({ failAfter: "secret bulk" });
  assertFails(await operator.rotate("revoke"), /secret bulk` failed/);

  operator.change({ failAfter: null });
  assertFails(await operator.rotate("begin"), /it is refused/);
  assertFails(await operator.rotate("rollback"), /already retired/);
  assertSucceeds(await operator.rotate("revoke"));
  assert.deepEqual(operator.secrets, { BRIDGE_SECRET: operator.secret });
});

test("revoke replaces a lost secret, but creates no Worker", async (t) => {
  const operator = await Operator.deployed(t);
  rmSync(operator.secretFile);
  assertSucceeds(await operator.rotate("revoke"));
  assert.deepEqual(operator.secrets, { BRIDGE_SECRET: operator.secret });

  operator.change({ versions: [] });
  assertFails(await operator.rotate("revoke"), /no such Worker/);
  assert.deepEqual(operator.account.versions, []);
});

test("the secret file keeps its mode, and a link to it stays a link", async (t) => {
  const operator = await Operator.deployed(t);
  const link = join(operator.home, "link");
  symlinkSync(operator.secretFile, link);
  chmodSync(operator.secretFile, 0o640);
  assertSucceeds(await operator.rotate("begin", "--secret-file", "link"));

  assert.ok(lstatSync(link).isSymbolicLink());
  assert.equal(statSync(link).mode & 0o777, 0o640);
  assert.equal(operator.secret, operator.secrets.BRIDGE_SECRET);
});

test("bad usage changes nothing", async (t) => {
  const operator = await Operator.deployed(t);
  assertFails(await operator.rotate("start"), /name one step/, 2);
  assertFails(await operator.rotate("begin", "--settle", "1m"), /--settle takes a number of seconds/, 2);
  assertFails(await operator.rotate("begin", "--url", "ftp://127.0.0.1"), /must start with https/, 2);
  assertFails(await operator.run("rotate-secret", "begin"), /--url or SANDBRIDGE_BRIDGE_URL/, 2);
  writeFileSync(operator.secretFile, `OTHER=1\nBRIDGE_SECRET=${SECRET}\n`);
  assertFails(await operator.rotate("revoke"), /more than one line/);
  assert.deepEqual(operator.account.calls, []);
});
