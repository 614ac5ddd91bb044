// Loaded into npm, to keep the mirror's address out of lockfiles: it means nothing outside this sandbox.
"use strict";

const files = require("node:fs/promises");

const { env } = process;
const mirror = env.npm_config_registry?.match(/^(http:\/\/127\.0\.0\.1:\d+\/[0-9a-f]{32}\/)npm\/$/)?.[1];
/** The real registry. It is known only in a workspace of the user's. */
const registry = env.SANDBRIDGE_LOCKFILE_REGISTRY;

env.NODE_OPTIONS = env.NODE_OPTIONS?.replace(/^--require ".*?-lockfile\.cjs" /, "");

/** @param {unknown} file */
const isLockfile = (file) => /(package-lock\.json|npm-shrinkwrap\.json|yarn\.lock)$/.test(String(file));

/** @param {string} text */
function forTheMirror(text) {
  const isUsual = /^(@[^/]+\/)?[^/]+\/-\/[^/]+\.tgz$/;
  return text.replace(/("resolved": ?")([^"]*)/g, (whole, key, address) => {
    const rest = registry && address.startsWith(registry) && address.slice(registry.length);
    return rest && isUsual.test(rest) ? `${key}${mirror}npm/${rest}` : whole;
  });
}

/**
 * An address with no counterpart is left out, and npm then asks its registry for it.
 * @param {string} text
 */
function forTheWorld(text) {
  const restored = registry ? text.replaceAll(`${mirror}npm/`, () => registry) : text;
  return restored.replace(new RegExp(`\\s*"?resolved"?:? ?"${mirror}[^"]*",|,?\\s*"?resolved"?:? ?"${mirror}[^"]*"`, "g"), "");
}

if (mirror) {
  const { readFile, writeFile } = /** @type {Record<string, Function>} */ (/** @type {unknown} */ (files));
  Object.assign(files, {
    /** @type {(file: unknown, options: unknown) => Promise<unknown>} */
    async readFile(file, options) {
      const content = await readFile(file, options);
      if (!isLockfile(file)) return content;
      const text = forTheMirror(String(content));
      return typeof content === "string" ? text : Buffer.from(text);
    },
    /** @type {(file: unknown, content: unknown, options: unknown) => Promise<void>} */
    writeFile: (file, content, options) =>
      writeFile(file, isLockfile(file) && typeof content === "string" ? forTheWorld(content) : content, options),
  });
}
