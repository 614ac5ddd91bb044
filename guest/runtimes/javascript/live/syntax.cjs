// Parses cells with acorn.
"use strict";

/** @typedef {{ type: string, start: number, end: number, [field: string]: any }} Node An ESTree node. */

/** @type {any} It is loaded by a computed path, so that the type checker does not check it. */
const acorn = require(require.resolve("../vendor/acorn.cjs"));

const OPTIONS = {
  ecmaVersion: "latest",
  allowAwaitOutsideFunction: true,
  allowImportExportEverywhere: true,
  allowReturnOutsideFunction: true,
  preserveParens: true,
};

/**
 * @param {string} code
 * @returns {Node[]} Its statements.
 */
function parse(code) {
  // As in other consoles, `{ a: 1 }` alone is an object and not a block.
  if (/^\s*\{/.test(code)) {
    try {
      const expression = acorn.parseExpressionAt(code, 0, OPTIONS);
      const { start, end } = expression;
      if (!code.slice(end).trim()) return [{ type: "ExpressionStatement", start, end, expression }];
    } catch {
      // It is a block.
    }
  }
  return acorn.parse(code, OPTIONS).body;
}

/**
 * @param {Node} node
 * @returns {Node[]}
 */
function children(node) {
  return Object.values(node)
    .flat()
    .filter((value) => typeof value?.type === "string");
}

/**
 * @param {Node} pattern
 * @returns {string[]} The names that it binds.
 */
function boundNames(pattern) {
  if (pattern.type === "Identifier") return [pattern.name];
  if (pattern.type === "MemberExpression") return [];
  if (pattern.type === "Property") return boundNames(pattern.value);
  if (pattern.type === "AssignmentPattern") return boundNames(pattern.left);
  return children(pattern).flatMap(boundNames);
}

module.exports = { boundNames, children, parse };
