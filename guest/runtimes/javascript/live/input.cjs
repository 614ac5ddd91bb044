// A cell's input: a file or a terminal that the guest names, or else nothing.
"use strict";

const { closeSync, constants, createReadStream, openSync } = require("node:fs");
const tty = require("node:tty");

const FLAGS = constants.O_RDONLY | constants.O_NOCTTY;
const NOTHING = "/dev/null";

let isAttached = false;
/** @type {import("node:stream").Readable | undefined} */
let stream;

/** @param {string} path */
function attach(path) {
  if (path) readFrom(path);
  isAttached = Boolean(path);
}

function detach() {
  if (isAttached) readFrom(NOTHING);
  isAttached = false;
}

/** @param {string} path */
function readFrom(path) {
  stream?.destroy();
  stream = undefined;
  // Node has no dup2, but a new descriptor is always the lowest that is free, so this reopens descriptor 0.
  closeSync(0);
  openSync(path, FLAGS);
  const open = () => (tty.isatty(0) ? new tty.ReadStream(openSync(path, FLAGS)) : createReadStream(path));
  Object.defineProperty(process, "stdin", { configurable: true, get: () => (stream ??= open()) });
}

module.exports = { attach, detach };
