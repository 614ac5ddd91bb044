// Warms up, waits for one byte from the guest on descriptor 3, then runs the file.
"use strict";

const fs = require("node:fs");
const { rehearse, start } = require("./program.cjs");

const GUEST = 3;

/** Does the work of a first `console.log` now, so that the program does not wait for it. */
function rehearseOutput() {
  const { stdout } = process;
  const { write } = stdout;
  stdout.write = (_text, /** @type {any} */ done) => write.call(stdout, "", done);
  console.log(0);
  Reflect.deleteProperty(stdout, "write");
}

// Writes are made blocking: Node queues what a full pipe does not take, and loses that at process.exit() or a kill.
for (const stream of [process.stdout, process.stderr]) {
  /** @type {any} */ (stream)._handle?.setBlocking(true);
}
rehearseOutput();
rehearse();

// Waiting in a tick lets Node finish its own start-up first.
process.nextTick(() => {
  if (fs.readSync(GUEST, Buffer.alloc(1)) === 0) return;
  fs.closeSync(GUEST);
  start(process.argv[2]);
});
