// Makes source code that is in no file behave like a file in the workspace.
"use strict";

const fs = require("node:fs");
const path = require("node:path");

/** Node's module loader, including undocumented members that Node keeps stable for tools like this one. */
const Module = /** @type {any} */ (require("node:module"));

/**
 * A main module named `filename`, which need not exist.
 * @param {string} filename
 */
function mainModule(filename) {
  const main = new Module(".", null);
  main.filename = filename;
  main.path = path.dirname(filename);
  main.paths = Module.createRequire(filename).resolve.paths("package");
  process.mainModule = main;
  return main;
}

/**
 * The variables that CommonJS gives a module.
 * @param {NodeJS.Module} module
 * @returns {Record<string, unknown>}
 */
function commonJsScope(module) {
  return {
    exports: module.exports,
    require: Module.createRequire(module.filename),
    module,
    __filename: module.filename,
    __dirname: module.path,
  };
}

/**
 * Whether `source` requires a file of the user's, which may in turn import a package.
 * @param {string} source
 */
function requiresOwnFile(source) {
  return /\brequire\s*\(\s*(?!["'`][\w@])/.test(source);
}

/**
 * Lets `require` find packages that are installed later. Node remembers forever that a package.json was missing, so
 * this makes it look only in directories that have the package.
 */
function findPackagesInstalledLater() {
  const lookupPaths = Module._resolveLookupPaths;
  Module._resolveLookupPaths = (/** @type {string} */ request, /** @type {unknown} */ parent) => {
    /** @type {string[] | null} */
    const places = lookupPaths(request, parent);
    const name = /^(@[^/]+\/)?[^./][^/]*/.exec(request)?.[0];
    if (!name || !places) return places;
    const entries = ["", ...Object.keys(Module._extensions)].map((extension) => name + extension);
    return places.filter((place) => entries.some((entry) => fs.existsSync(path.join(place, entry))));
  };
}

module.exports = { Module, commonJsScope, findPackagesInstalledLater, mainModule, requiresOwnFile };
