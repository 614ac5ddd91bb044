// The variables of cells. They are globals, so that a function sees a name's newest declaration.
//
// A name that Node defines, such as `URL` or `process`, must stay as it is for libraries. In cells it
// gets an invisible mark, which makes it another global: one that stands for Node's until a cell declares it.
"use strict";

const { defineProperty, getOwnPropertyNames, keys } = Object;

/** The zero-width non-joiner, which JavaScript allows in a name. */
const MARK = "\u200C";
const MARKED = new RegExp(`(?<=\\w)${MARK}`, "g");

/** Names that are never marked, since they would lose their meaning or their speed under another name. */
const SPECIAL = new Set(["eval", "undefined", "NaN", "Infinity", "globalThis"]);

const world = /** @type {Record<string, unknown>} */ (globalThis);
const builtIn = new Set(getOwnPropertyNames(world));
/** The language's own globals, such as `Math`, except two that users are likely to choose as function names. */
const core = new Set(require("node:vm").runInNewContext("Object.getOwnPropertyNames(globalThis)"));
for (const name of ["escape", "unescape"]) core.delete(name);

/** @type {Record<string, unknown>} What CommonJS gives a module. */
let provided = {};
/** @type {Set<string>} Names that a cell has declared. */
const declared = new Set();
/** @type {Set<string>} */
const constants = new Set();
/** @type {Set<string>} Names that some cell assigns to, in whatever scope. */
const assigned = new Set();

/** @param {string} name */
const isNodes = (name) => (builtIn.has(name) && !SPECIAL.has(name)) || Object.hasOwn(provided, name);

/**
 * The global that holds a cell's variable.
 * @param {string} name
 */
const slot = (name) => (isNodes(name) ? name + MARK : name);

/** @param {string} text */
const unmarked = (text) => text.replace(MARKED, "");

/**
 * Defines the marked form of one of Node's names, so that it stands for Node's own value.
 * @param {string} name
 */
function standIn(name) {
  const descriptor = builtIn.has(name)
    ? { get: () => world[name], set: (/** @type {unknown} */ value) => Reflect.set(world, name, value) }
    : { value: provided[name], writable: true };
  defineProperty(world, slot(name), { ...descriptor, configurable: true });
}

/**
 * Whether a use of one of Node's names needs its mark. In a function it does, since that may be called after a later
 * declaration. The language's own globals are exempt, or a loop over `Math.abs` would be twenty times slower.
 * @param {{ name: string, isInFunction: boolean }} reference
 */
function needsMark({ name, isInFunction }) {
  if (!(slot(name) in world)) standIn(name);
  return (isInFunction && !core.has(name)) || declared.has(name) || !builtIn.has(name);
}

/** @param {Record<string, unknown>} variables The variables that cells start with after the reset. */
function reset(variables) {
  provided = variables;
  for (const name of [...declared, ...keys(world)]) {
    if (!builtIn.has(name)) Reflect.deleteProperty(world, name);
  }
  // These names are defined again, since callbacks that outlive the reset may still use them.
  for (const name of [...declared].filter(isNodes).concat(keys(provided))) standIn(name);
  for (const names of [declared, constants, assigned]) names.clear();
}

/**
 * Makes each name assignable. It keeps its value, in case the new declaration fails.
 * @param {Iterable<string>} names
 */
function declare(names) {
  for (const name of names) {
    if (SPECIAL.has(name)) throw new SyntaxError(`Identifier '${name}' has already been declared`);
    const value = world[slot(name) in world ? slot(name) : name];
    declared.add(name);
    constants.delete(name);
    defineProperty(world, slot(name), { value, writable: true, enumerable: !isNodes(name), configurable: true });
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
  defineProperty(world, slot(name), { get, set: refuseAssignment });
}

/**
 * Makes assignment to a constant throw.
 * That needs a setter and so a getter, which is slow, so it is done only once some cell assigns to the name.
 * @param {string} name
 */
function guard(name) {
  if (!assigned.has(name) || !constants.delete(name)) return;
  const value = world[slot(name)];
  bind(name, () => value);
}

/** @param {string[]} names */
function freeze(names) {
  for (const name of names) {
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
 * Removes the marks from `Function.prototype.toString`, since a function's text is often run in a worker or a browser.
 */
function hideMarksInFunctions() {
  const toString = new Proxy(Function.prototype.toString, { apply: (real, self) => unmarked(real.call(self)) });
  // oxlint-disable-next-line no-extend-native
  defineProperty(Function.prototype, "toString", { value: toString });
}

module.exports = {
  bind,
  declare,
  expectAssignments,
  freeze,
  hideMarksInFunctions,
  isNodes,
  needsMark,
  reset,
  slot,
  unmarked,
};
