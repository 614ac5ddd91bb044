// The socket to the guest. The guest sends a line of words and then a body, and we send one JSON object a line.
"use strict";

const { Socket } = require("node:net");
const { writeAll } = require("./output.cjs");

/** @typedef {{ code: string, inputPath: string, reset: boolean, valueLimit: number, interrupts: number }} Request */

const GUEST = 3;
const { stringify } = JSON;

/** @param {object} message */
function send(message) {
  writeAll(GUEST, Buffer.from(`${stringify(message)}\n`));
}

/**
 * Calls `onCell` for each cell that the guest sends. Ends the process when the guest has gone.
 * @param {(request: Request) => void} onCell
 */
function listen(onCell) {
  const socket = new Socket({ fd: GUEST });
  /** @type {Buffer[]} */
  const chunks = [];
  let missing = 0;
  // The guest sends nothing but cells, and each only once the last has ended.
  socket.on("data", (chunk) => {
    chunks.push(/** @type {Buffer} */ (chunk));
    missing -= chunk.length;
    // Joining the chunks as each one came would take quadratic time for a long cell.
    if (missing > 0) return;
    const unread = Buffer.concat(chunks);
    const start = unread.indexOf("\n") + 1;
    const [, length, reset, valueLimit, interrupts] = unread.toString("utf8", 0, start).split(" ").map(Number);
    missing = start === 0 ? 1 : start + length - unread.length;
    if (missing > 0) return;
    const pathEnd = unread.indexOf(0, start);
    const [inputPath, code] = [unread.toString("utf8", start, pathEnd), unread.toString("utf8", pathEnd + 1)];
    const request = { code, inputPath, reset: reset === 1, valueLimit, interrupts };
    chunks.length = 0;
    // The cell starts outside this handler: stopping a cell unwinds the whole stack, which would
    // break the socket's read.
    Promise.resolve(request).then(onCell);
  });
  socket.on("error", () => {}).on("close", () => {
    try {
      process.emit("exit", 0);
    } finally {
      process.kill(process.pid, "SIGKILL");
    }
  });
}

module.exports = { listen, send };
