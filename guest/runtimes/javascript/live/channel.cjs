// The socket to the guest, which carries one JSON object a line.
"use strict";

const { Socket } = require("node:net");
const { writeAll } = require("./output.cjs");

/** @typedef {{ type: "cell", code: string, reset: boolean, valueLimit: number }} Request */

const GUEST = 3;
const { parse, stringify } = JSON;

/** @param {object} message */
function send(message) {
  writeAll(GUEST, Buffer.from(`${stringify(message)}\n`));
}

/**
 * Ends the process when the guest has gone.
 * @param {(request: Request) => void} onCell
 */
function listen(onCell) {
  const socket = new Socket({ fd: GUEST }).setEncoding("utf8");
  let unread = "";
  socket.on("data", (chunk) => {
    unread += chunk;
    if (!chunk.includes("\n")) return;
    const lines = unread.split("\n");
    unread = lines.pop() ?? "";
    for (const message of lines.map((line) => parse(line))) {
      // Not from here: stopping a cell unwinds the whole stack, and would leave the socket halfway.
      if (message.type === "cell") Promise.resolve(message).then(onCell);
    }
  });
  socket.on("error", () => {}).on("close", () => /** @type {any} */ (process).reallyExit(0));
}

module.exports = { listen, send };
