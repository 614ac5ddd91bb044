// Writes output with no queue and no state, so that code can safely be stopped in the middle of a write.
"use strict";

const { writeSync } = require("node:fs");

const nothing = new Int32Array(new SharedArrayBuffer(4));

/**
 * @param {number} descriptor
 * @param {Uint8Array} bytes
 */
function writeAll(descriptor, bytes) {
  for (let written = 0; written < bytes.byteLength; ) {
    try {
      written += writeSync(descriptor, bytes, written);
    } catch (error) {
      // EAGAIN is retried, since any process that shares the pipe can make it non-blocking.
      if (/** @type {NodeJS.ErrnoException} */ (error).code !== "EAGAIN") throw error;
      Atomics.wait(nothing, 0, 0, 1);
    }
  }
}

function bypassStreamQueues() {
  for (const stream of [process.stdout, process.stderr]) {
    /** @type {any} */ (stream)._handle?.setBlocking(true);
    // The limit is lifted because each `console.log` that is stopped halfway leaves an error listener behind.
    stream.setMaxListeners(0);
    const { write } = stream;
    /** @type {(chunk: string | Uint8Array, encoding?: any, callback?: any) => boolean} */
    const writeNow = (chunk, encoding, callback) => {
      if (typeof encoding === "function") [encoding, callback] = [undefined, encoding];
      if (typeof chunk !== "string" && !ArrayBuffer.isView(chunk)) return write.call(stream, chunk); // which throws
      writeAll(stream.fd, typeof chunk === "string" ? Buffer.from(chunk, encoding) : chunk);
      if (callback) process.nextTick(callback, null);
      return true;
    };
    stream.write = writeNow;
  }
}

module.exports = { bypassStreamQueues, writeAll };
