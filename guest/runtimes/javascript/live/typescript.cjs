// Lets a cell have TypeScript's types, where Node can take them out.
"use strict";

const Module = require("node:module");
const { parse } = require("./syntax.cjs");

/** Matches what only TypeScript has: an annotation, an assertion, or a declaration of a type. */
const SIGNS = /\b(?:const|let|var) \w+\s*:|[(,]\s*\w+\??:\s*\w+[\])=,<[]|\b(?:interface|enum) \w+|\btype \w+\s*=|\w as \w/;

/**
 * @param {string} code A cell that is not valid JavaScript.
 * @returns {string | undefined} The cell with spaces for its types, if that is valid.
 */
function withoutTypes(code) {
  const { emitWarning } = process;
  // Node would warn, on the cell's stderr, that this is experimental.
  process.emitWarning = () => {};
  try {
    const stripped = /** @type {any} */ (Module).stripTypeScriptTypes(code);
    parse(stripped);
    return stripped;
  } catch {
    return undefined;
  } finally {
    process.emitWarning = emitWarning;
  }
}

/** @param {string} code */
function seemsTyped(code) {
  return SIGNS.test(code);
}

module.exports = { seemsTyped, withoutTypes };
