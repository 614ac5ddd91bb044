// Hears SIGINT on another thread, so that even a main thread in an endless loop can be interrupted.
"use strict";

const path = require("node:path");
const { Worker } = require("node:worker_threads");

/** The name under which the other thread finds our handler, in `process`. */
const HANDLER = "sandbridge.interrupt";
/**
 * The stages of an interrupt.
 * The main thread sets `quiet` and `readyToUnwind`, and the watchdog's thread sets the rest.
 */
const STATES = { quiet: 0, signalled: 1, breakingIn: 2, readyToUnwind: 3 };
const state = new Int32Array(new SharedArrayBuffer(4));
/** How many signals the other thread has passed on. */
const heard = new Int32Array(new SharedArrayBuffer(4));
/** How long to wait for a signal that may have merged with another. */
const SIGNAL_DELAY_MS = 250;

/** Keeps SIGINT for the watchdog. Node would otherwise take the signal from it as soon as a cell listened for it. */
function keepSignal() {
  for (const listener of /** @type {any} */ (process).listeners("newListener")) {
    process.off("newListener", listener);
    process.on("newListener", (event, added) => event === "SIGINT" || listener(event, added));
  }
}

/** Runs Node's own recovery from an uncaught exception, which resets its record of the callbacks that are running. */
function prepareToUnwind() {
  const listeners = process.rawListeners("uncaughtException");
  process.removeAllListeners("uncaughtException").once("uncaughtException", () => {});
  /** @type {any} */ (process)._fatalException(new Error("The running code was stopped"));
  for (const listener of listeners) process.on("uncaughtException", /** @type {() => void} */ (listener));
}

/**
 * Unwinds the whole stack, past every `catch` and `finally`. The event loop goes on.
 * @returns {never}
 */
function unwind() {
  prepareToUnwind();
  const session = new (require("node:inspector").Session)();
  session.connect();
  setImmediate(() => session.disconnect());
  session.post("Runtime.terminateExecution");
  for (;;); // V8 acts at the next turn of a loop
}

/** Takes the signal that is waiting, and says whether there was one. */
function takeSignal() {
  const wasSignalled = Atomics.exchange(state, 0, STATES.quiet) !== STATES.quiet;
  if (wasSignalled) Atomics.notify(state, 0);
  return wasSignalled;
}

/**
 * Drops the signals that were meant for earlier cells, even one that the other thread has yet to hear.
 * @param {number} sent How many the guest has sent in all.
 */
function dropOldSignals(sent) {
  for (let count; (count = Atomics.load(heard, 0)) < sent; ) {
    if (Atomics.wait(heard, 0, count, SIGNAL_DELAY_MS) === "timed-out") break;
  }
  Atomics.store(heard, 0, sent);
  takeSignal();
}

/**
 * @param {() => boolean} interrupt Ends the running cell, and says whether there was one.
 * @returns {Promise<unknown>} Settles once the other thread is listening for SIGINT.
 */
function start(interrupt) {
  // The inspector evaluates this on top of the stuck code.
  // `unwind` would end only this evaluation, so the other thread queues a termination to follow it.
  function breakIn() {
    if (Atomics.load(state, 0) !== STATES.breakingIn) return;
    if (interrupt()) {
      prepareToUnwind();
      Atomics.store(state, 0, STATES.readyToUnwind);
      Atomics.notify(state, 0);
      // This spins instead of calling `Atomics.wait`: the cell may be in one, and a second on top corrupts V8's memory.
      while (Atomics.load(state, 0) === STATES.readyToUnwind);
    } else {
      takeSignal();
    }
  }
  Object.defineProperty(process, Symbol.for(HANDLER), { value: breakIn });

  const thread = new Worker(path.join(__dirname, "watchdog-thread.cjs"), {
    workerData: { STATES, state, heard, breakIn: `process[Symbol.for("${HANDLER}")]()` },
  });
  keepSignal();
  thread.on("message", () => takeSignal() && interrupt());
  return new Promise((resolve) => thread.once("message", resolve));
}

module.exports = { dropOldSignals, start, unwind };
