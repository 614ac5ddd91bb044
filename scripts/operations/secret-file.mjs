// A secret on disk, in the form that the shim's --token-file reads.

import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { Failure } from "./command-line.mjs";

export const DEFAULT_PATH = join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "sandbridge/token");

export function newSecret() {
  return randomBytes(32).toString("hex");
}

export class SecretFile {
  /** @param {string} path A link is followed, so that writing does not replace it. */
  constructor(path) {
    this.path = fs.existsSync(path) ? fs.realpathSync(path) : resolve(path);
  }

  /** @param {string} suffix */
  beside(suffix) {
    return new SecretFile(`${this.path}.${suffix}`);
  }

  exists() {
    return fs.existsSync(this.path);
  }

  read() {
    if (!fs.statSync(this.path, { throwIfNoEntry: false })?.isFile()) {
      throw new Failure(`there is no file at ${this.path}`, "name the secret's file with --secret-file");
    }
    const secret = fs.readFileSync(this.path, "utf8").trim();
    const fault = faultOf(secret);
    if (fault) throw new Failure(`${this.path} ${fault}`, "it must hold the secret alone, on one line, in UTF-8");
    return secret;
  }

  /**
   * Replaces the file in one step, since a shim may be reading it. Whoever could read it still can.
   * @param {string} secret
   */
  write(secret) {
    const draft = `${this.path}.draft`;
    fs.mkdirSync(dirname(this.path), { recursive: true, mode: 0o700 });
    fs.rmSync(draft, { force: true });
    fs.writeFileSync(draft, `${secret}\n`, { mode: 0o600, flag: "wx", flush: true });
    const old = fs.statSync(this.path, { throwIfNoEntry: false });
    if (old) {
      fs.chownSync(draft, old.uid, old.gid);
      fs.chmodSync(draft, old.mode);
    }
    fs.renameSync(draft, this.path);
  }

  remove() {
    fs.rmSync(this.path, { force: true });
  }
}

/** @param {string} text */
function faultOf(text) {
  if (text === "") return "is empty";
  if (/[^\s!-~]/.test(text)) return "holds characters that an HTTP header cannot carry";
  if (/[\r\n]/.test(text)) return "has more than one line";
  if (/^(export )?\w*(SECRET|TOKEN)\w* ?=/i.test(text)) return "holds NAME=VALUE";
  if (/\s/.test(text)) return "has more than one word";
  if (/^(["']).*\1$/.test(text)) return "has quotes around the secret";
  return undefined;
}
