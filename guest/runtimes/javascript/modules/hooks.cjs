// Module hooks that find the session's packages, and load a main module that is in no file.
"use strict";

const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { Module } = require("./workspace.cjs");

/** @typedef {{ url: string, source: string }} Main */
/** @typedef {{ parentURL?: string, conditions: Iterable<string> }} Context */
/** @typedef {(specifier: string, context?: Context) => any} Next */
/** @typedef {(specifier: string, context: Context, next: Next) => object} Hook */

const RUNTIME = path.dirname(__dirname);
/** The file that runs the hooks on a Node without `registerHooks`. It is also the name that `Main` is started by. */
const THREAD = path.join(__dirname, "hooks-thread.mjs");
const THREAD_URL = pathToFileURL(THREAD).href;
/** A URL from which an import finds the session's `node_modules`. It is needed because `import` ignores NODE_PATH. */
const BESIDE_PACKAGES = pathToFileURL(path.join(RUNTIME, "../../")).href;

/**
 * Resolves an import, for both the synchronous and the asynchronous hook.
 * It yields each result of `next`, and is sent that result back once it has settled.
 * @param {Main | undefined} main
 * @param {string} specifier
 * @param {Context} context
 * @param {Next} next
 * @returns {Generator<any, object, any>}
 */
function* resolution(main, specifier, context, next) {
  if (main && specifier === THREAD_URL) return { url: main.url, format: "module", shortCircuit: true };
  try {
    const found = yield next(specifier, context);
    // A real file that has since taken the main module's name is another module.
    return found.url === main?.url ? { ...found, url: `${found.url}?file` } : found;
  } catch (first) {
    let error = first;
    if (isNotFound(first) && !/^[./]/.test(specifier)) {
      try {
        return yield next(specifier, { ...context, parentURL: BESIDE_PACKAGES });
      } catch (second) {
        if (!isNotFound(second)) error = second;
      }
    }
    // The comment on the next line tells Node not to quote that line above the error.
    throw withoutOurFrames(error); // node-do-not-add-exception-line
  }
}

/** @param {any} error */
function isNotFound(error) {
  return error?.code === "ERR_MODULE_NOT_FOUND";
}

/** @param {unknown} error */
function withoutOurFrames(error) {
  if (error instanceof Error && error.stack) {
    const ours = (/** @type {string} */ line) => line.includes(RUNTIME) || line.endsWith(".next (<anonymous>)");
    error.stack = error.stack.split("\n").filter((line) => !ours(line)).join("\n");
  }
  return error;
}

/**
 * @param {Main} [main]
 * @param {(url: string) => void} [onResolved]
 */
function installInThisThread(main, onResolved) {
  /** @type {Hook} */
  const resolve = (specifier, context, next) => {
    const limit = Error.stackTraceLimit;
    Error.stackTraceLimit += 10; // or the hook's frames push the user's line out of the trace
    try {
      const steps = resolution(main, specifier, context, next);
      let step = steps.next();
      while (!step.done) step = steps.next(step.value);
      onResolved?.(/** @type {{ url: string }} */ (step.value).url);
      return step.value;
    } finally {
      Error.stackTraceLimit = limit;
    }
  };
  Module.registerHooks({ resolve });
  if (!main) return;

  // Any load hook changes how Node loads CommonJS, so this one removes itself once it has loaded the main module.
  const loading = Module.registerHooks({
    /** @type {Hook} */
    load(url, context, next) {
      if (url !== main.url) return next(url, context);
      loading.deregister();
      return { format: "module", source: main.source, shortCircuit: true };
    },
  });
}

/**
 * @param {Main} [main]
 * @param {(url: string) => void} [onResolved] Is told of each module, where the hooks run in this thread.
 */
function install(main, onResolved) {
  if (Module.registerHooks) installInThisThread(main, onResolved);
  else if (Module.register) Module.register(THREAD_URL, { data: main });
  else require("./version.cjs").refuseIfOld();
}

module.exports = { THREAD, install, resolution };
