// The steps of a rotation. A secret is on disk before the Worker has it, and in the callers' file
// only once the Worker accepts it, so a step that is interrupted loses nothing and locks nobody out.

import * as account from "./account.mjs";
import { eventually } from "./bridge.mjs";
import { Failure, say } from "./command-line.mjs";
import { newSecret } from "./secret-file.mjs";

/** @import { Bridge } from "./bridge.mjs" */
/** @import { SecretFile } from "./secret-file.mjs" */

export class Rotation {
  #bridge;
  #patience;
  /** The secret that callers should use. */
  #file;
  /** A new secret on its way to the Worker. */
  #next;
  /** The secret that `begin` replaced. */
  #previous;
  /** The secret that `rollback` replaced. */
  #abandoned;

  /**
   * @param {Bridge} bridge
   * @param {SecretFile} file
   * @param {{wait: number, settle: number}} patience
   */
  constructor(bridge, file, patience) {
    this.#bridge = bridge;
    this.#patience = patience;
    this.#file = file;
    this.#next = file.beside("next");
    this.#previous = file.beside("previous");
    this.#abandoned = file.beside("abandoned");
  }

  async begin() {
    const old = this.#file.read();
    if (this.#next.exists() && this.#next.read() === old) this.#next.remove();

    if (this.#next.exists() && (await this.#bridge.standingOf(old)) === "previous") {
      say("Resuming an interrupted rotation");
    } else {
      await this.#requireCurrent(old);
      if (hasPreviousSecret() && !this.#next.exists()) return say("A rotation has already begun. Next: finish");
      if (!this.#next.exists()) this.#next.write(newSecret());
      account.setSecrets({ BRIDGE_SECRET: this.#next.read(), BRIDGE_SECRET_PREVIOUS: old });
    }

    const fresh = this.#next.read();
    await this.#settle(() => this.#bridge.expect(fresh, "current"));
    this.#previous.write(old);
    this.#file.write(fresh);
    this.#next.remove();
    say(`Both secrets work, and the new one is in ${this.#file.path}. Give it to every caller. Next: finish`);
  }

  async finish() {
    if (this.#next.exists()) throw new Failure("the last step was interrupted", "run it again");
    const current = this.#file.read();
    await this.#requireCurrent(current);
    if (hasPreviousSecret()) account.setSecrets({ BRIDGE_SECRET_PREVIOUS: null });
    await this.#confirmOnly(current, this.#retiring());
    say(`Only the secret in ${this.#file.path} works`);
  }

  async rollback() {
    if (!this.#previous.exists()) {
      if (this.#abandoned.exists()) return say("Already rolled back. Next: finish");
      throw new Failure("there is no rotation to roll back", "if `begin` was interrupted, run it again first");
    }
    const old = this.#previous.read();
    // It may have been retired for a leak.
    if ((await this.#bridge.standingOf(old)) === "refused") throw new Failure("the old secret is already retired");
    if (!this.#abandoned.exists()) this.#abandoned.write(this.#file.read());
    account.setSecrets({ BRIDGE_SECRET: old, BRIDGE_SECRET_PREVIOUS: this.#abandoned.read() });
    await this.#settle(() => this.#bridge.expect(old, "current"));
    this.#file.write(old);
    this.#previous.remove();
    say(`Both secrets work, and the old one is back in ${this.#file.path}. Give it to every caller. Next: finish`);
  }

  async revoke() {
    const leaked = this.#retiring().concat(readAll([this.#file, this.#next]));
    const dropPrevious = hasPreviousSecret();
    const fresh = newSecret();
    this.#next.write(fresh);
    account.setSecrets({ BRIDGE_SECRET: fresh, ...(dropPrevious && { BRIDGE_SECRET_PREVIOUS: null }) });
    this.#file.write(fresh);
    this.#next.remove();
    say(`The new secret is in ${this.#file.path}. Give it to every caller now`);
    await this.#confirmOnly(fresh, leaked);
    say("No other secret works. Personal tokens still do: check `sandbridge tokens list`, as docs/rotation.md explains");
  }

  /** @param {string} secret */
  async #requireCurrent(secret) {
    const standing = await this.#bridge.standingOf(secret);
    if (standing === "current") return;
    throw new Failure(
      `the secret in ${this.#file.path} is not the bridge's current one: it is ${standing}`,
      "give the current one with --secret-file or, if that is lost, use `revoke`",
    );
  }

  #retiring() {
    return readAll([this.#previous, this.#abandoned]);
  }

  /**
   * @param {string} current
   * @param {string[]} retired
   */
  async #confirmOnly(current, retired) {
    await this.#settle(async () => {
      await this.#bridge.expect(current, "current");
      for (const secret of retired) {
        if (secret !== current) await this.#bridge.expect(secret, "refused");
      }
    });
    this.#previous.remove();
    this.#abandoned.remove();
  }

  /** @param {() => Promise<void>} check */
  async #settle(check) {
    say(`Waiting for the change to hold for ${this.#patience.settle} s`);
    await eventually(this.#patience, check);
  }
}

/** Also keeps `wrangler secret bulk` from creating an empty Worker in the wrong account. */
function hasPreviousSecret() {
  const names = account.secretNames();
  if (!names) throw new Failure("this account has no such Worker", "check `npx wrangler whoami`, or run scripts/deploy");
  return names.includes("BRIDGE_SECRET_PREVIOUS");
}

/** @param {SecretFile[]} files */
function readAll(files) {
  return files.filter((file) => file.exists()).map((file) => file.read());
}
