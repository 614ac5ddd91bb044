// The variables of cells. They are globals, so that a function sees a name's newest declaration.
//
// A name that Node defines, such as `URL` or `process`, is the exception: libraries need the
// original. It is a parameter of each cell, and its value is handed from one cell to the next.
"use strict";

const { defineProperty, getOwnPropertyNames, keys } = Object;

/** @typedef {{ get: () => unknown, set?: (value: unknown) => void }} Parameter */

const world = /** @type {Record<string, unknown>} */ (globalThis);
const builtIn = new Set(getOwnPropertyNames(world));

/** @type {Map<string, Parameter>} */
const parameters = new Map();
/** @type {Set<string>} */
const globals = new Set();
/** @type {Set<string>} */
const constants = new Set();
/** @type {Set<string>} Names that some cell assigns to, in whatever scope. */
const assigned = new Set();

/** @param {Record<string, unknown>} provided The variables to begin with. */
function reset(provided) {
  for (const name of [...globals, ...keys(world)]) {
    if (!builtIn.has(name)) Reflect.deleteProperty(world, name);
  }
  for (const names of [globals, constants, assigned, parameters]) names.clear();
  for (const [name, value] of Object.entries(provided)) parameters.set(name, { get: () => value });
}

/**
 * Makes each name assignable. It keeps its value, in case the new declaration fails.
 * @param {Iterable<string>} names
 */
function declare(names) {
  for (const name of names) {
    if (parameters.has(name)) continue;
    const value = world[name];
    if (builtIn.has(name)) {
      parameters.set(name, { get: () => value });
    } else {
      globals.add(name);
      constants.delete(name);
      defineProperty(world, name, { value, writable: true, enumerable: true, configurable: true });
    }
  }
}

function refuseAssignment() {
  throw new TypeError("Assignment to constant variable.");
}

/**
 * Makes a name a constant whose value comes from `get`.
 * @param {string} name
 * @param {() => unknown} get
 */
function bind(name, get) {
  if (globals.has(name)) defineProperty(world, name, { get, set: refuseAssignment });
  else parameters.get(name)?.set?.(get());
}

/**
 * Only a setter can refuse an assignment aloud, but a getter is slow: a constant gets them when it needs them.
 * @param {string} name
 */
function guard(name) {
  if (!assigned.has(name) || !constants.delete(name)) return;
  const value = world[name];
  bind(name, () => value);
}

/** @param {string[]} names */
function freeze(names) {
  for (const name of names.filter((it) => globals.has(it))) {
    constants.add(name);
    guard(name);
  }
}

/** @param {Iterable<string>} names */
function expectAssignments(names) {
  for (const name of names) {
    assigned.add(name);
    guard(name);
  }
}

/**
 * The parameters that a cell needs, and a statement by which it hands them on.
 * @param {string} code
 */
function parametersFor(code) {
  const used = [...parameters].filter(([name]) => code.includes(name));
  const accessors = used.map(([name]) => `["${name}", { get: () => ${name}, set: ($) => ${name} = $ }]`);
  return {
    names: used.map(([name]) => name),
    values: used.map(([, { get }]) => get()),
    handOn: used.length > 0 ? `$cell.handOn([${accessors}]);` : "",
  };
}

/** @param {[string, Parameter][]} accessors */
function handOn(accessors) {
  for (const [name, parameter] of accessors) parameters.set(name, parameter);
}

module.exports = { bind, declare, expectAssignments, freeze, handOn, parametersFor, reset };
