// The watchdog's thread. A worker gets no signal events, but `breakOnSigint` works in one.
"use strict";

const vm = require("node:vm");
const { parentPort, workerData } = require("node:worker_threads");

/** How long the main thread has to answer before it counts as stuck. */
const PATIENCE_MS = 100;

/** @type {{ STATES: Record<"quiet" | "signalled" | "breakingIn", number>, state: Int32Array, breakIn: string }} */
const { STATES, state, breakIn } = workerData;

/** @param {() => void} work */
function untilSignal(work) {
  Object.assign(globalThis, { work });
  try {
    vm.runInThisContext("work()", { breakOnSigint: true });
  } catch (error) {
    if (/** @type {NodeJS.ErrnoException} */ (error).code !== "ERR_SCRIPT_EXECUTION_INTERRUPTED") throw error;
  }
}

function interruptMainThread() {
  Atomics.store(state, 0, STATES.signalled);
  parentPort?.postMessage("interrupt");
  let session;
  for (let seen = STATES.signalled; seen !== STATES.quiet; seen = Atomics.load(state, 0)) {
    Atomics.wait(state, 0, seen, PATIENCE_MS);
    if (Atomics.compareExchange(state, 0, STATES.signalled, STATES.breakingIn) !== STATES.signalled) continue;
    if (!session) {
      session = new (require("node:inspector").Session)();
      session.connectToMainThread();
    }
    // The inspector evaluates on top of whatever is running.
    session.post("Runtime.evaluate", { expression: breakIn });
  }
  session?.disconnect();
}

// Outside `untilSignal`, SIGINT kills the process. Only the innermost call hears a signal, so the
// outer one covers the gaps between the inner ones.
for (;;) {
  untilSignal(() => {
    for (;;) {
      untilSignal(() => {
        parentPort?.postMessage("listening");
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
      });
      interruptMainThread();
    }
  });
}
