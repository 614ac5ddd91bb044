// An operator's machine, with a stand-in account and a stand-in bridge that serves its secrets.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { assertWranglerAccepts } from "./real-wrangler.mjs";

const SCRIPTS = join(import.meta.dirname, "../../scripts");

export const SECRET = "the-secret-that-callers-have-today-$HOME-#1==";

export class Operator {
  /** How many requests the bridge answers from its old version after each change. */
  lag = 0;
  /** What the bridge answers to a snippet. */
  result = { stdout: "42\n", stderr: "", exitCode: 0, success: true };
  snippets = 0;
  /** How often the bridge would have refused a shim that follows the secret file. */
  lockouts = 0;
  env = {};
  #served = { version: 0, late: 0 };

  /** With nothing deployed. */
  static async start(t) {
    const operator = new Operator();
    operator.home = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "sandbridge operations ")));
    operator.secretFile = join(operator.home, "sandbridge/token");
    fs.mkdirSync(join(operator.home, "tmp"));
    fs.writeFileSync(operator.#accountFile, JSON.stringify({ calls: [], versions: [], buckets: [], targets: [] }));

    const server = createServer((request, response) => operator.#answer(request, response)).listen(0, "127.0.0.1");
    await once(server, "listening");
    operator.url = `http://127.0.0.1:${server.address().port}`;
    t.after(() => {
      server.close();
      fs.rmSync(operator.home, { recursive: true });
    });
    return operator;
  }

  /** With a bridge whose secret is SECRET, in the default file. */
  static async deployed(t) {
    const operator = await Operator.start(t);
    operator.change({ versions: [{ BRIDGE_SECRET: SECRET }], buckets: ["sandbridge-files"] });
    fs.mkdirSync(dirname(operator.secretFile));
    fs.writeFileSync(operator.secretFile, `${SECRET}\n`, { mode: 0o600 });
    return operator;
  }

  get #accountFile() {
    return join(this.home, "account.json");
  }

  get account() {
    return JSON.parse(fs.readFileSync(this.#accountFile, "utf8"));
  }

  get secrets() {
    return this.account.versions.at(-1);
  }

  get secret() {
    return fs.readFileSync(this.secretFile, "utf8").trim();
  }

  get files() {
    return fs.readdirSync(dirname(this.secretFile));
  }

  change(fields) {
    fs.writeFileSync(this.#accountFile, JSON.stringify({ ...this.account, ...fields }));
  }

  deploy(...args) {
    return this.run("deploy", "--url", this.url, "--wait", "0", ...args);
  }

  rotate(...args) {
    return this.run("rotate-secret", "--url", this.url, "--settle", "0", ...args);
  }

  /** Runs a script, and checks what must hold after every run. */
  async run(script, ...args) {
    const env = {
      ...process.env,
      ACCOUNT: this.#accountFile,
      SANDBRIDGE_BRIDGE_URL: "",
      TMPDIR: join(this.home, "tmp"),
      WRANGLER: join(import.meta.dirname, "wrangler-stand-in.mjs"),
      WRANGLER_DOCKER_BIN: "true",
      XDG_CONFIG_HOME: this.home,
      ...this.env,
    };
    const outcome = await new Promise((resolve) => {
      execFile(join(SCRIPTS, script), args, { cwd: this.home, env }, (error, stdout, stderr) =>
        resolve({ status: error?.code ?? 0, stdout, stderr }),
      );
    });

    const { calls, versions } = this.account;
    calls.forEach(assertWranglerAccepts);
    const visible = JSON.stringify([calls, outcome]);
    for (const secret of versions.flatMap(Object.values)) assert.ok(!visible.includes(secret), "a secret was shown");
    assert.deepEqual(fs.readdirSync(env.TMPDIR).filter((name) => name.startsWith("sandbridge")), []);
    return outcome;
  }

  #answer(request, response) {
    const { versions } = this.account;
    if (this.#served.version < versions.length - 1 && this.#served.late++ >= this.lag) {
      this.#served = { version: versions.length - 1, late: 0 };
    }
    const { BRIDGE_SECRET, BRIDGE_SECRET_PREVIOUS } = versions[this.#served.version] ?? {};
    const standings = new Map([[BRIDGE_SECRET_PREVIOUS, "previous"], [BRIDGE_SECRET, "current"]]);
    if (fs.existsSync(this.secretFile) && !standings.has(this.secret)) this.lockouts += 1;

    const standing = standings.get(request.headers.authorization.replace("Bearer ", ""));
    const send = (status, body) => response.writeHead(status).end(JSON.stringify(body));
    if (!standing) return send(401, { error: "Unauthorized" });
    if (request.url === "/v1/info") return send(200, { secret: standing });
    if (request.url !== "/exec" || request.method !== "POST") return send(404, {});
    this.snippets += 1;
    return send(200, this.result);
  }
}

export function assertSucceeds({ status, stderr }) {
  assert.equal(status, 0, stderr);
}

export function assertFails({ status, stderr }, message, expectedStatus = 1) {
  assert.match(stderr, message);
  assert.equal(status, expectedStatus);
}
