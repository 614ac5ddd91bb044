// The watchdog's thread. A worker gets no signal events, but `breakOnSigint` works in one.
"use strict";

const vm = require("node:vm");
const { parentPort, workerData } = require("node:worker_threads");

/** How long the main thread has to answer before it counts as stuck. */
const PATIENCE_MS = 100;

/** @type {{ STATES: Record<string, number>, state: Int32Array, heard: Int32Array, breakIn: string }} */
const { STATES, state, heard, breakIn } = workerData;
/** @type {import("node:inspector").Session | undefined} */
let session;

/** @param {() => void} work */
function untilSignal(work) {
  Object.assign(globalThis, { work });
  try {
    vm.runInThisContext("work()", { breakOnSigint: true });
  } catch (error) {
    if (/** @type {NodeJS.ErrnoException} */ (error).code !== "ERR_SCRIPT_EXECUTION_INTERRUPTED") throw error;
  }
}

/**
 * Sends the main thread an inspector request, which is served even in the middle of running code.
 * @param {string} method
 * @param {object} [parameters]
 */
function inspect(method, parameters) {
  if (!session) {
    session = new (require("node:inspector").Session)();
    session.connectToMainThread();
  }
  session.post(method, parameters);
}

/** Asks the main thread to interrupt its cell, and then breaks in through the inspector until it has responded. */
function interruptMainThread() {
  Atomics.compareExchange(state, 0, STATES.quiet, STATES.signalled);
  Atomics.add(heard, 0, 1);
  Atomics.notify(heard, 0);
  parentPort?.postMessage("interrupt", []);
  for (let seen; (seen = Atomics.load(state, 0)) !== STATES.quiet; ) {
    if (seen === STATES.readyToUnwind) {
      inspect("Runtime.terminateExecution");
      Atomics.store(state, 0, STATES.signalled);
    } else {
      Atomics.wait(state, 0, seen, PATIENCE_MS);
      if (Atomics.compareExchange(state, 0, STATES.signalled, STATES.breakingIn) === STATES.signalled) {
        inspect("Runtime.evaluate", { expression: breakIn });
      }
    }
  }
  session?.disconnect();
  session = undefined;
}

const waitForever = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);

// Outside `untilSignal`, SIGINT kills the process. Only the innermost call hears a signal, so the
// outer one covers the gaps between the inner ones.
for (;;) {
  untilSignal(() => {
    untilSignal(() => {
      parentPort?.postMessage("listening", []);
      waitForever();
    });
    for (;;) {
      untilSignal(() => {
        interruptMainThread();
        waitForever();
      });
    }
  });
}
