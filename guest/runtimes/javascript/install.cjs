// Installs the libraries in its arguments into the session's node_modules. With `--layer`, builds a layer for the host.
"use strict";

const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const http = require("node:http");
const path = require("node:path");
const { json } = require("node:stream/consumers");

/** @typedef {{ libraries: string[], platform: string[], legacyPeers: boolean }} Terms */

const { env } = process;
const STATE = path.resolve(__dirname, "../..");
const PLATFORM = [process.version, process.execPath, process.arch];
/** Matches a package's name, perhaps with a version range or a tag, but not a path or a URL. */
const FROM_REGISTRY = /^(@[\w.~-]+\/)?\w[\w.~-]*(@(?![.~]*$)[\w.^~<>=|*+ -]+)?(?<!\.(tgz|tar|gz))$/;
/** Matches a line of `.npmrc` that does not affect which packages are chosen, or whose setting is in the terms. */
const NEUTRAL = /^\s*($|[;#]|init-|save-|package-lock|lockfile-|omit-lockfile|legacy-peer|install-links|engine-strict|ignore-scripts|install-strategy="?hoisted)/;
/** Matches the lines of `.npmrc` that name the user's own registries, which the mirror uses too. */
const USERS_OWN = /^; the user's own\n.*$/gm;

/**
 * @param {string} prefix
 * @param {string[]} words
 * @returns {number} Its exit status.
 */
function npm(prefix, ...words) {
  const { status, error } = spawnSync("npm", ["--prefix", prefix, ...words], { stdio: "inherit" });
  if (error) console.error("npm was not found. Install it where the sandbox gets its interpreters.");
  return status ?? 1;
}

/** @param {Terms} terms Checked first: other sandboxes will load the layer, and the terms' author is not trusted. */
function buildForHost({ libraries, platform, legacyPeers }) {
  if (!libraries.every((library) => FROM_REGISTRY.test(library)) || String(platform) !== String(PLATFORM)) {
    process.exit(1);
  }
  fs.mkdirSync("layer");
  // Git is disabled too, since npm builds a Git dependency even with scripts off.
  const careful = ["--ignore-scripts", "--git=false", `--legacy-peer-deps=${legacyPeers === true}`];
  process.exitCode = npm(path.resolve("layer"), "install", ...careful, "--", ...libraries);
}

/**
 * @param {string[]} libraries
 * @returns {Promise<string | null>} The directory of a layer that the host lends.
 */
async function borrow(libraries) {
  const { SANDBRIDGE_LAYERS: layers, SANDBRIDGE_MIRROR: mirror, npm_config_registry: registry } = env;
  const isFirst = fs.readdirSync(`${STATE}/node_modules`).length === 0 && !fs.existsSync(`${STATE}/package.json`);
  const settings = fs.existsSync(`${env.HOME}/.npmrc`) ? fs.readFileSync(`${env.HOME}/.npmrc`, "utf8") : "";
  const isUsual =
    registry === `${mirror}/npm/` && settings.replace(USERS_OWN, "").split("\n").every((line) => NEUTRAL.test(line));
  if (!layers || !isFirst || !isUsual || !libraries.every((it) => FROM_REGISTRY.test(it))) return null;
  /** @type {Terms} */
  const terms = { libraries: libraries.toSorted(), platform: PLATFORM, legacyPeers: /^legacy-peer-deps *= *"?true/m.test(settings) };
  const order = JSON.stringify({ language: "javascript", terms: JSON.stringify(terms) });
  const answer = await new Promise((resolve, reject) => {
    http.request(`${mirror}/layer`, { method: "POST", agent: false }, resolve).on("error", reject).end(order);
  });
  const name = await json(answer);
  return typeof name === "string" ? path.join(layers, name) : null;
}

/** @param {string[]} libraries */
async function install(libraries) {
  const layer = await borrow(libraries);
  if (layer && adopt(layer)) return;
  process.exitCode = npm(STATE, "install", "--", ...libraries);
}

/**
 * @param {string} layer
 * @returns {boolean} Whether the layer was installed. If not, nothing of it is left, and `npm install` should be tried:
 * only that tolerates an optional package's failed script.
 */
function adopt(layer) {
  // The layer is copied, since Node looks for a package's neighbours beside its real files, and
  // install scripts write there.
  const copy = `${env.TMPDIR}/layer`;
  if (spawnSync("cp", ["-RP", layer, copy], { stdio: "inherit" }).status !== 0) return false;
  for (const name of fs.readdirSync(copy)) fs.renameSync(`${copy}/${name}`, `${STATE}/${name}`);
  const hasScripts = fs.readFileSync(`${STATE}/package-lock.json`, "utf8").includes('"hasInstallScript": true');
  if (!hasScripts || npm(STATE, "rebuild") === 0) return true;
  const packages = fs.readdirSync(`${STATE}/node_modules`).map((name) => `node_modules/${name}`);
  for (const name of [...packages, "package.json", "package-lock.json"]) {
    fs.rmSync(`${STATE}/${name}`, { recursive: true, force: true });
  }
  return false;
}

const words = process.argv.slice(2);
if (words[0] === "--layer") buildForHost(JSON.parse(fs.readFileSync(0, "utf8")));
else install(words);
