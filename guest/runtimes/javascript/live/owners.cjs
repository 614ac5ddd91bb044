// Tracks which cell began each promise and timer, so that stopping a cell stops its work and no other cell's.
//
// Ownership ends at I/O, so a server that a stopped cell began goes on answering.
"use strict";

const { executionAsyncResource } = require("node:async_hooks");
const timers = require("node:timers");
const promisedTimers = require("node:timers/promises");
const { promiseHooks } = require("node:v8");

/** @typedef {{ stopped: boolean }} Owner */

const { clearImmediate, clearTimeout } = timers;

/** @type {Owner | undefined} */
let acting;

/** A constructor that returns its argument lets a subclass put a private field on any object. */
// oxlint-disable-next-line no-extraneous-class
class Adopted {
  /** @param {object} target */
  constructor(target) {
    return target;
  }
}

class Owned extends Adopted {
  #owner = current();

  /** @param {object} target */
  static of(target) {
    return #owner in target ? target.#owner : undefined;
  }
}

/** @returns {Owner | undefined} The cell that the running code descends from, unless I/O came between. */
function current() {
  return acting ?? Owned.of(executionAsyncResource());
}

/**
 * Makes `owner` the owner of all that the rest of the running promise callback begins.
 * @param {Owner | undefined} owner
 */
function actAs(owner) {
  acting = owner;
}

/** @type {Set<any>} */
const started = new Set();
let sweepAt = 64;

/** @param {(owner: Owner | undefined) => boolean} isMeant */
function clearTimers(isMeant) {
  for (const timer of started) {
    // An unreferenced timer is left alone, since it is some library's housekeeping.
    if (!timer._destroyed && timer.hasRef() && isMeant(Owned.of(timer))) {
      (timer.refresh ? clearTimeout : clearImmediate)(timer);
    }
    if (timer._destroyed) started.delete(timer);
  }
  sweepAt = Math.max(64, started.size * 2);
}

function clearStoppedTimers() {
  clearTimers((owner) => owner?.stopped === true);
}

/** @param {object} timer */
function track(timer) {
  started.add(new Owned(timer));
  // Timers are cleared in a later tick, so that the caller has a chance to unreference this one.
  if (Owned.of(timer)?.stopped || started.size === sweepAt) process.nextTick(clearStoppedTimers);
  return timer;
}

/** @param {Promise<unknown>} sleep */
function neverWakeIfStopped(sleep) {
  return sleep.then((value) => (current()?.stopped ? new Promise(() => {}) : value));
}

/**
 * @param {any} holder
 * @param {string} name
 * @param {(result: any) => unknown} then
 */
function follow(holder, name, then) {
  holder[name] = new Proxy(holder[name], { apply: (call, self, values) => then(Reflect.apply(call, self, values)) });
  return holder[name];
}

function setUp() {
  promiseHooks.createHook({
    init: (promise) => void new Owned(promise),
    before: (promise) => actAs(Owned.of(promise)),
    after: () => actAs(undefined),
  });
  for (const name of ["setTimeout", "setInterval", "setImmediate"]) {
    Object.assign(globalThis, { [name]: follow(timers, name, track) });
  }
  for (const name of ["setTimeout", "setImmediate"]) follow(promisedTimers, name, neverWakeIfStopped);
}

module.exports = { actAs, clearStoppedTimers, clearTimers, current, of: Owned.of, setUp };
