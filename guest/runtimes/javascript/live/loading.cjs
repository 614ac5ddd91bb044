// `require` and `import` for cells, as from a file in the workspace.
"use strict";

const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { Module, commonJsScope, mainModule, requiresOwnFile } = require("../modules/workspace.cjs");
const scope = require("./scope.cjs");
const stale = require("./stale.cjs");

const filename = path.resolve("<cell>");
const main = mainModule(filename);
const meta = { url: pathToFileURL(filename).href, filename, dirname: main.path, main: true };
/** @type {(specifier: string, options?: object) => Promise<Record<string, unknown>>} */
const importFromWorkspace = main._compile("return (specifier, options) => import(specifier, options)", filename);

let hasHooks = false;

/** Installs the module hooks. This is put off until they are needed, since before Node 22.15 they cost a thread. */
function installHooks() {
  if (!hasHooks) require("../modules/hooks.cjs").install(undefined, stale.noteImport);
  hasHooks = true;
}

/** @param {string} code A cell that is about to run. */
function prepareFor(code) {
  if (requiresOwnFile(code)) installHooks();
}

/** @type {typeof importFromWorkspace} */
function importModule(specifier, options) {
  if (!Module.isBuiltin(String(specifier))) installHooks();
  // Hooks that run on a thread of their own cannot tell us what they resolve.
  if (!Module.registerHooks && /^[./]/.test(specifier)) stale.noteImport(new URL(specifier, meta.url).href);
  return importFromWorkspace(specifier, options);
}

/**
 * Does what an `import` statement does.
 * @param {string} specifier
 * @param {Record<string, string>} attributes
 * @param {[local: string, exported: string | null][]} bindings
 */
async function importInto(specifier, attributes, bindings) {
  const namespace = await importModule(specifier, { with: attributes });
  for (const [local, exported] of bindings) {
    if (exported !== null && !(exported in namespace)) {
      throw new SyntaxError(`The requested module '${specifier}' does not provide an export named '${exported}'`);
    }
    scope.bind(local, () => (exported === null ? namespace : namespace[exported]));
  }
}

/** @param {string} code A cell that has just run. Without the hooks, no cell has loaded a file of the workspace. */
function staleModules(code) {
  return hasHooks ? stale.changedModules(code) : [];
}

module.exports = { staleModules, importInto, importModule, meta, prepareFor, variables: () => commonJsScope(main) };
