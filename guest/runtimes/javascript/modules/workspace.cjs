// What makes source that is in no file behave like a file in the workspace.
"use strict";

const path = require("node:path");

/** With the loader's undocumented members, which Node keeps stable for tools like this one. */
const Module = /** @type {any} */ (require("node:module"));

/**
 * A main module named `filename`, which need not exist.
 * @param {string} filename
 */
function mainModule(filename) {
  const main = new Module(".", null);
  main.filename = filename;
  main.path = path.dirname(filename);
  main.paths = Module._nodeModulePaths(main.path);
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

module.exports = { Module, commonJsScope, mainModule, requiresOwnFile };
