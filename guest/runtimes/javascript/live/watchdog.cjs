// Hears SIGINT on another thread, so that even a main thread in an endless loop can be interrupted.
"use strict";

const path = require("node:path");
const { Worker } = require("node:worker_threads");

/** The name under which the other thread finds our handler, in `process`. */
const HANDLER = "sandbridge.interrupt";
const STATES = { quiet: 0, signalled: 1, breakingIn: 2 };
const state = new Int32Array(new SharedArrayBuffer(4));

/** Node would take the signal from the watchdog as soon as a cell listens for it. */
function keepSignal() {
  for (const listener of /** @type {any} */ (process).listeners("newListener")) {
    process.off("newListener", listener);
    process.on("newListener", (event, added) => event === "SIGINT" || listener(event, added));
  }
}

/**
 * Has V8 unwind the whole stack, past every `catch` and `finally`, at the next call or turn of a loop.
 * The event loop goes on.
 */
function unwind() {
  // Node's own recovery from an uncaught exception puts its record of running callbacks in order.
  const listeners = process.rawListeners("uncaughtException");
  process.removeAllListeners("uncaughtException").once("uncaughtException", () => {});
  /** @type {any} */ (process)._fatalException(new Error("The running code was stopped"));
  for (const listener of listeners) process.on("uncaughtException", /** @type {() => void} */ (listener));

  const session = new (require("node:inspector").Session)();
  session.connect();
  setImmediate(() => session.disconnect());
  session.post("Runtime.terminateExecution");
}

/** Takes the signal that is waiting, and says whether there was one. */
function takeSignal() {
  const wasSignalled = Atomics.exchange(state, 0, STATES.quiet) !== STATES.quiet;
  if (wasSignalled) Atomics.notify(state, 0);
  return wasSignalled;
}

/**
 * @param {() => boolean} interrupt Ends the running cell, and says whether there was one.
 * @returns {Promise<unknown>} Settles once SIGINT is heard.
 */
function start(interrupt) {
  function breakIn() {
    const isWanted = Atomics.compareExchange(state, 0, STATES.breakingIn, STATES.signalled) === STATES.breakingIn;
    if (isWanted && interrupt()) unwind();
  }
  Object.defineProperty(process, Symbol.for(HANDLER), { value: breakIn });

  const thread = new Worker(path.join(__dirname, "watchdog-thread.cjs"), {
    workerData: { STATES, state, breakIn: `process[Symbol.for("${HANDLER}")]()` },
  });
  keepSignal();
  thread.on("message", () => takeSignal() && interrupt());
  return new Promise((resolve) => thread.once("message", resolve));
}

module.exports = { start, takeSignal, unwind };
