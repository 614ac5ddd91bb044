// Finds where a cell names a variable that no function or block of its own declares.
"use strict";

const { boundNames, children } = require("./syntax.cjs");

/** @typedef {import("./syntax.cjs").Node} Node */
/** @typedef {{ name: string, end: number, isShorthand: boolean, isInFunction: boolean }} Reference */
/** @typedef {{ argument: Node, hidden: string[] }} Evaluation A direct `eval`, and the wanted names that are local there. */

const FUNCTIONS = /Function|StaticBlock/;
/** Nodes whose identifiers are not variables, or which the rewriter removes. */
const NAMELESS = /^(Break|Continue)Statement|MetaProperty|ImportDeclaration|ExportSpecifier|ExportAllDeclaration/;

/**
 * @param {Node} node
 * @returns {string[]} The names that it declares for the block around it.
 */
function lexicalNames(node) {
  if (node.type === "VariableDeclaration") return node.kind === "var" ? [] : declaredBy(node);
  if (node.type === "SwitchCase") return node.consequent.flatMap(lexicalNames);
  return /^(Function|Class)Declaration/.test(node.type) ? [node.id.name] : [];
}

/**
 * @param {Node} node
 * @returns {string[]} The `var`s in it, but not in its functions. Outside strict mode a function in a block is one.
 */
function varNames(node) {
  if (node.type === "VariableDeclaration") return node.kind === "var" ? declaredBy(node) : [];
  if (node.type === "FunctionDeclaration") return [node.id.name];
  return FUNCTIONS.test(node.type) || node.type.endsWith("Expression") ? [] : children(node).flatMap(varNames);
}

/** @param {Node} declaration */
const declaredBy = (declaration) => declaration.declarations.flatMap((/** @type {Node} */ { id }) => boundNames(id));

/**
 * @param {Node} node
 * @returns {string[]} The names that are its own, if it is a scope.
 */
function ownNames(node) {
  const itself = node.type.endsWith("Expression") && node.id ? [node.id.name] : [];
  if (node.params) return [...itself, ...node.params.flatMap(boundNames), ...varNames(node.body)];
  if (node.type === "CatchClause") return node.param ? boundNames(node.param) : [];
  if (node.type === "StaticBlock") return [...node.body.flatMap(varNames), ...node.body.flatMap(lexicalNames)];
  if (node.type.startsWith("Class")) return node.id ? [node.id.name] : [];
  return /^(Block|For|Switch)\w*Statement/.test(node.type) ? children(node).flatMap(lexicalNames) : [];
}

/**
 * @param {Node} node
 * @param {Node} parent
 */
function isOnlyALabel(node, parent) {
  if (parent.property === node || (parent.key === node && parent.value !== node)) return !parent.computed;
  return parent.label === node || (parent.id === node && parent.type !== "VariableDeclarator");
}

/**
 * @param {Node[]} statements
 * @param {(name: string) => boolean} isWanted
 * @param {string[]} local Names that the code around the statements declares.
 */
function freeReferences(statements, isWanted, local) {
  /** @type {Map<number, Reference>} */
  const found = new Map();
  /** @type {Evaluation[]} */
  const evaluations = [];
  /** @type {Set<number>} */
  const shorthands = new Set();
  let isDynamic = false;

  /** @type {(node: Node, ancestors: Node[], hidden: string[]) => void} */
  const visit = (node, ancestors, hidden) => {
    if (node.type === "Identifier") {
      const { name, start, end } = node;
      if (!isWanted(name) || hidden.includes(name) || isOnlyALabel(node, ancestors[ancestors.length - 1])) return;
      const isInFunction = ancestors.some(({ type }) => FUNCTIONS.test(type) || type === "PropertyDefinition");
      if (ancestors.some(({ type }) => type === "WithStatement")) isDynamic = true;
      found.set(start, { name, end, isShorthand: shorthands.has(start), isInFunction });
    } else if (!NAMELESS.test(node.type)) {
      if (node.shorthand) shorthands.add(node.start);
      if (node.type === "CallExpression" && node.callee.name === "eval" && node.arguments[0]) {
        evaluations.push({ argument: node.arguments[0], hidden });
      }
      const own = ownNames(node).filter(isWanted);
      ancestors.push(node);
      for (const child of children(node)) visit(child, ancestors, own.length > 0 ? [...hidden, ...own] : hidden);
      ancestors.pop();
    }
  };
  // A `using` variable lasts only as long as its cell, so it counts as local.
  const used = statements.filter(({ kind }) => kind?.endsWith("using")).flatMap(declaredBy);
  for (const statement of statements) visit(statement, [], [...local, ...used]);
  // Where `with` or `eval` can make variables, nothing is assumed of names that have not been declared.
  const isStatic = !isDynamic && evaluations.length === 0;
  const references = [...found.values()];
  for (const reference of references) reference.isInFunction &&= isStatic;
  return { references, evaluations };
}

module.exports = { freeReferences };
