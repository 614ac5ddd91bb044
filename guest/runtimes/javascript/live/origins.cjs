// Tracks which cell the running code descends from. Unlike owners.cjs, this follows it across I/O.
"use strict";

const { AsyncLocalStorage } = require("node:async_hooks");
const { subscribe } = require("node:diagnostics_channel");
const { inspect } = require("node:util");
const channel = require("./channel.cjs");

/** @type {AsyncLocalStorage<{ name: string }>} */
const storage = new AsyncLocalStorage();

/**
 * Makes `cell` the origin of all that the running callback goes on to begin.
 * @param {{ name: string }} cell
 */
function enter(cell) {
  storage.enterWith(cell);
}

/**
 * The cell that the calling code works for.
 * A listener that the running cell put on an older emitter counts as the running cell's.
 * @template {{ name: string }} Cell
 * @param {Cell | undefined} running
 */
function current(running) {
  const origin = /** @type {Cell | undefined} */ (storage.getStore()) ?? running;
  return running && origin !== running && String(new Error().stack).includes(`${running.name}:`) ? running : origin;
}

/**
 * Hides the properties that the storage leaves on each promise before Node 24, so that they are not printed.
 * @this {Promise<unknown>}
 */
function hideBookkeeping() {
  for (const symbol of Object.getOwnPropertySymbols(this)) {
    if (/async_id_symbol|kResourceStore/.test(String(symbol))) {
      Reflect.defineProperty(this, symbol, { enumerable: false });
    }
  }
  return this;
}

/**
 * Tells the guest of processes that earlier cells start, so that a timeout spares them.
 * @param {() => { name: string } | undefined} running
 */
function setUp(running) {
  // oxlint-disable-next-line no-extend-native
  Object.defineProperty(Promise.prototype, inspect.custom, { value: hideBookkeeping, writable: true });
  subscribe("child_process", (message) => {
    if (running() && current(running()) === running()) return;
    const { process: child } = /** @type {{ process: import("node:child_process").ChildProcess }} */ (message);
    channel.send({ type: "bystanderStarting" });
    process.nextTick(() => channel.send({ type: "bystanderStarted", pid: child.pid }));
  });
}

module.exports = { current, enter, setUp };
