// A deployed bridge, as its callers see it.

import { setTimeout as sleep } from "node:timers/promises";
import { Failure, UsageFailure } from "./command-line.mjs";

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** @typedef {"current" | "previous" | "refused"} Standing */

export class Bridge {
  /** @param {string} url */
  constructor(url) {
    const parsed = URL.parse(url);
    if (!(parsed?.protocol === "https:" || (parsed?.protocol === "http:" && LOOPBACK.test(parsed.hostname)))) {
      throw new UsageFailure(`the bridge's URL must start with https://, and "${url}" does not`);
    }
    this.url = url.replace(/\/+$/, "");
  }

  /**
   * @param {string} secret
   * @returns {Promise<Standing>}
   */
  async standingOf(secret) {
    const { status, body } = await this.#request("/v1/info", secret);
    if (status === 401) return "refused";
    if (body?.secret === "current" || body?.secret === "previous") return body.secret;
    throw new Failure(`${this.url}/v1/info answered HTTP ${status}, and not as Sandbridge does`);
  }

  /**
   * @param {string} secret
   * @param {Standing} wanted
   */
  async expect(secret, wanted) {
    const standing = await this.standingOf(secret);
    if (standing !== wanted) throw new Failure(`at ${this.url}, a secret that should be ${wanted} is ${standing}`);
  }

  /** @param {string} secret */
  async runSnippet(secret) {
    const snippet = { code: "print(6 * 7)", language: "python", persistenceMode: "ephemeral" };
    const { status, body } = await this.#request("/exec", secret, snippet);
    if (body?.stdout === "42\n") return;
    throw new Failure(`a snippet did not run at ${this.url}: ${body?.error || body?.stderr || `HTTP ${status}`}`);
  }

  /**
   * @param {string} path
   * @param {string} secret
   * @param {object} [json]
   * @returns {Promise<{status: number, body: any}>}
   */
  async #request(path, secret, json) {
    const response = await fetch(this.url + path, {
      headers: { authorization: `Bearer ${secret}` },
      ...(json && { method: "POST", body: JSON.stringify(json) }),
      redirect: "manual",
      signal: AbortSignal.timeout(json ? 180_000 : 20_000),
    }).catch((error) => {
      throw new Failure(`cannot reach ${this.url}: ${(error.cause ?? error).message}`);
    });
    return { status: response.status, body: await response.json().catch(() => undefined) };
  }
}

/**
 * Repeats `check` until it has passed for `settle` seconds on end: a new version of a Worker reaches
 * Cloudflare's machines one by one. A failure after `wait` seconds is final.
 * @param {{wait: number, settle: number}} patience
 * @param {() => Promise<void>} check
 */
export async function eventually({ wait, settle }, check) {
  const deadline = performance.now() + wait * 1000;
  let passingSince;
  for (let pause = 50; ; pause = Math.min(pause * 2, 2000)) {
    try {
      await check();
      passingSince ??= performance.now();
      if (performance.now() - passingSince >= settle * 1000) return;
    } catch (error) {
      if (!(error instanceof Failure) || performance.now() >= deadline) throw error;
      passingSince = undefined;
    }
    await sleep(pause);
  }
}
