// Runs a file as if it were in the workspace: as CommonJS where it can be, else as an ES module.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const vm = require("node:vm");
const { Module, commonJsScope, mainModule, requiresOwnFile } = require("../modules/workspace.cjs");

const RUNTIME = path.dirname(__dirname) + path.sep;
const COMMON_JS_NAMES = ["exports", "require", "module", "__filename", "__dirname"];
/** Matches an `await` that CommonJS would take for a variable, as in `await (f)()` or `await [p]`. */
const AMBIGUOUS_AWAIT = /(?<![.#$\w])await(?=[ \t]*[([`+\-/\r\n])/g;

/** @param {string} source */
function isModule(source) {
  try {
    vm.compileFunction(source.replace(AMBIGUOUS_AWAIT, "await !"), COMMON_JS_NAMES);
    return false;
  } catch (error) {
    // Any other syntax error is best reported as CommonJS, which does not add the errors of strict mode.
    return /\b(import|export|await)\b/.test(source) || /already been declared/.test(String(error));
  }
}

/**
 * The path that the program appears to have in the workspace. It is never the path of a real file there.
 * @param {string} file
 */
function nameInWorkspace(file) {
  let name = path.basename(file);
  while (fs.existsSync(name)) name = `_${name}`;
  return path.resolve(name);
}

/**
 * @param {any} main
 * @param {string} source
 */
function startCommonJs(main, source) {
  if (/\bimport\s*\(/.test(source) || requiresOwnFile(source)) require("../modules/hooks.cjs").install();
  // A bound function called from a tick leaves none of our frames in the program's stack traces.
  process.nextTick(main._compile.bind(main, source, main.filename));
  process.nextTick(() => (main.loaded = true));
}

/**
 * @param {NodeJS.Module} main
 * @param {string} source
 */
function startModule(main, source) {
  const hooks = require("../modules/hooks.cjs");
  hooks.install({ url: require("node:url").pathToFileURL(main.filename).href, source });
  // CommonJS's variables are provided as globals, so that the module is free to declare its own.
  for (const [name, value] of Object.entries(commonJsScope(main))) {
    if (new RegExp(`\\b${name}\\b`).test(source)) {
      Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
    }
  }
  process.nextTick(Module.runMain, hooks.THREAD);
}

/**
 * @param {string} file Where the source really is.
 * @param {string} [filename] Where it appears to be.
 */
function start(file, filename = nameInWorkspace(file)) {
  const source = fs.readFileSync(file, "utf8");
  const main = mainModule(filename);
  process.argv.splice(1, process.argv[2] === file ? 2 : 1, filename);
  if (/\b(worker_threads|child_process|cluster)\b/.test(source)) require("./copies.cjs").allow(file, filename);
  if (isModule(source)) startModule(main, source);
  else startCommonJs(main, source);
  for (const loaded of Object.keys(require.cache)) {
    if (loaded.startsWith(RUNTIME)) delete require.cache[loaded];
  }
}

/** Calls the functions that `start` uses, so that V8 has compiled them before the program arrives. */
function rehearse() {
  fs.readFileSync(__filename, "utf8");
  isModule("");
  mainModule(nameInWorkspace(__filename))._compile("", __filename);
}

module.exports = { rehearse, start };
