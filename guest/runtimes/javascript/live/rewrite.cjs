// Turns a cell into the body of an async function whose declarations outlive it.
//
// A top-level declaration becomes an assignment to a variable that scope.cjs provides. Every line
// keeps its number, though not its columns. `$cell` is a `Cell` of cells.cjs.
"use strict";

const { freeReferences } = require("./references.cjs");
const variables = require("./scope.cjs");
const { boundNames, children, parse } = require("./syntax.cjs");

/** @typedef {import("./syntax.cjs").Node} Node */

/** Matches the nodes that have their own `var`s and `await`s. */
const SCOPES = /Function|StaticBlock/;
const LOOPS = /^(For|While|DoWhile)/;
/**
 * Code that suspends a loop forever once its cell is stopped. It is harmless in a function whose text is run elsewhere.
 */
const STOP_CHECK = "if (globalThis.$isStopped?.()) await new Promise(() => {});";

/** @param {Node} name An identifier or a string. */
const key = (name) => name.name ?? name.value;

class Rewriter {
  /** @type {{ start: number, end: number, text: string }[]} */
  edits = [];
  /** @type {Set<string>} */
  declared = new Set();
  /** @type {Set<string>} The names that the cell assigns to, in any scope. */
  assigned = new Set();
  /** @type {Node[]} The names of top-level functions. */
  functions = [];
  /** @type {string[]} What runs before the first statement. */
  hoisted = [];

  /** @param {string} code */
  constructor(code) {
    this.code = code;
  }

  /**
   * @param {number} at
   * @param {string} text
   */
  insert(at, text) {
    this.edits.push({ start: at, end: at, text });
  }

  /**
   * Writes `text` over a range of the code, keeping the range's line breaks and at least its width.
   * @param {number} start
   * @param {number} end
   */
  overwrite(start, end, text = "") {
    const blank = this.code.slice(start, end).replace(/./g, " ");
    this.edits.push({ start, end, text: text + blank.replace(new RegExp(`^ {0,${text.length}}`), "") });
  }

  /**
   * @param {Node} node
   * @param {string} before
   * @param {string} after
   */
  surround(node, before, after) {
    this.insert(node.start, before);
    this.visit(node);
    this.insert(node.end, after);
  }

  /**
   * @param {Node} node A statement of the cell itself.
   * @returns {void}
   */
  topLevel(node) {
    switch (node.type) {
      case "VariableDeclaration":
        return node.kind.endsWith("using") ? this.visit(node) : this.variables(node);
      case "FunctionDeclaration":
        return this.function(node);
      case "ClassDeclaration":
        this.declared.add(node.id.name);
        return this.surround(node, `${variables.slot(node.id.name)} = `, ";");
      case "ImportDeclaration":
        return this.import(node);
      case "ExportAllDeclaration":
      case "ExportDefaultDeclaration":
      case "ExportNamedDeclaration":
        return this.export(node);
      default:
        return this.visit(node);
    }
  }

  /**
   * Turns a declaration into assignments.
   * `let a = 1, { b } = c` becomes `0,  a = 1, { b } = c`, where the `0,` keeps a brace from opening a block.
   * @param {Node} node
   * @param {Node} [loop] The loop whose head this is.
   */
  variables(node, loop) {
    const names = node.declarations.flatMap((/** @type {Node} */ { id }) => boundNames(id));
    for (const name of names) this.declared.add(name);
    this.overwrite(node.start, node.start + node.kind.length, loop?.left ? "" : "0,");
    for (const declarator of node.declarations) {
      const { id, init } = declarator;
      // An anonymous function or class is named after its variable. The wrapper gives it the name without the mark.
      if (variables.isNodes(id.name) && /(Function|Class)Expression/.test(init?.type)) {
        this.surround(init, `{ ${id.name}: `, ` }.${id.name}`);
      } else {
        this.visit(declarator);
      }
      if (!declarator.init && node.kind === "let") this.insert(declarator.end, " = void 0");
    }
    if (!loop && this.code[node.end - 1] !== ";") this.insert(node.end, ";");
    if (node.kind === "const") this.insert(node.end, `$cell.freeze(${JSON.stringify(names)});`);
  }

  /**
   * Turns a function declaration into an assignment.
   * That goes in a function of ours, which is hoisted as the user's was.
   * @param {Node} node
   */
  function(node) {
    const { name } = node.id;
    const assign = `$cell${node.start}`;
    this.declared.add(name);
    this.hoisted.push(`${assign}();`);
    this.functions.push(node.id);
    this.surround(node, `function ${assign}() { ${variables.slot(name)} = `, " }");
  }

  /** @param {Node} node */
  import(node) {
    const bindings = node.specifiers.map((/** @type {Node} */ { type, local, imported }) => {
      this.declared.add(local.name);
      const exported = type === "ImportNamespaceSpecifier" ? null : imported ? key(imported) : "default";
      return [local.name, exported];
    });
    const attributes = (node.attributes ?? []).map((/** @type {Node} */ it) => [key(it.key), it.value.value]);
    const request = [node.source.value, Object.fromEntries(attributes), bindings].map((it) => JSON.stringify(it));
    this.hoisted.push(`await $cell.importInto(${request});`);
    this.overwrite(node.start, node.end, ";");
  }

  /**
   * Removes the `export` and keeps any declaration, since nothing imports a cell.
   * @param {Node} node
   */
  export({ start, end, declaration }) {
    if (!declaration) return this.overwrite(start, end, ";");
    if (declaration.type.endsWith("Declaration") && declaration.id !== null) {
      this.overwrite(start, declaration.start, ";");
      return this.topLevel(declaration);
    }
    this.overwrite(start, declaration.start, "0,");
    this.surround(declaration, "", ";");
  }

  /**
   * @param {Node} node
   * @param {Node} [parent]
   * @param {Node} [scope] The function that it is in, if any.
   */
  visit(node, parent, scope) {
    let closing = "";
    if (parent?.body === node && this.isAwaitingLoop(parent, scope)) {
      this.insert(node.start, `{ ${STOP_CHECK} `);
      closing = "}";
    }
    if (node.type === "AssignmentExpression" || node.type === "UpdateExpression") {
      for (const name of boundNames(node.left ?? node.argument)) this.assigned.add(name);
    } else if (node.type === "ImportExpression") {
      this.overwrite(node.start, node.start + "import".length, "$cell.import");
    } else if (node.type === "MetaProperty" && node.meta.name === "import") {
      this.overwrite(node.start, node.end, "$cell.meta");
    } else if (node.type === "AwaitExpression" && !scope) {
      this.overwrite(node.start, node.start + "await".length, "$cell.resume(await");
      closing = ")";
    }
    if (node.type === "VariableDeclaration" && node.kind === "var" && !scope) {
      this.variables(node, parent?.init === node || parent?.left === node ? parent : undefined);
    } else {
      for (const child of children(node)) this.visit(child, node, SCOPES.test(node.type) ? node : scope);
    }
    if (closing) this.insert(node.end, closing);
  }

  /**
   * @param {Node} node
   * @param {Node} [scope]
   */
  isAwaitingLoop({ type, start, end }, scope) {
    return LOOPS.test(type) && (scope?.async ?? !scope) && /\bawait\b/.test(this.code.slice(start, end));
  }

  /**
   * Adds the mark (see scope.cjs) to uses of Node's names. It runs once the cell's own declarations are known.
   * @param {Node[]} statements
   * @param {string[]} [local] For text given to `eval`, the names that are declared around it.
   */
  markNames(statements, local = []) {
    const { references, evaluations } = freeReferences(statements, variables.isNodes, local);
    for (const { argument, hidden } of evaluations.filter((it) => it.argument.type !== "SpreadElement")) {
      this.edits.unshift({ start: argument.start, end: argument.start, text: "$cell.mark(" });
      this.insert(argument.end, `, ${JSON.stringify(hidden)})`);
    }
    for (const reference of references) {
      const { name, end, isShorthand } = reference;
      if (!variables.needsMark(reference) && !this.declared.has(name)) continue;
      const marked = variables.slot(name);
      // This edit goes first, so that the mark comes before anything else that is inserted after the name.
      this.edits.unshift({ start: end, end, text: isShorthand ? `: ${marked}` : marked.slice(name.length) });
    }
  }

  result() {
    // A function that is assigned to loses its own name, since a function expression's name is read-only inside it.
    for (const { name, start, end } of this.functions) {
      if (this.assigned.has(name)) this.overwrite(start, end);
    }
    let text = "";
    let copied = 0;
    // The sort is stable, and edits at one place were made from left to right.
    for (const edit of this.edits.toSorted((a, b) => a.start - b.start)) {
      text += this.code.slice(copied, edit.start) + edit.text;
      copied = Math.max(copied, edit.end);
    }
    return text + this.code.slice(copied);
  }
}

/**
 * @param {string} code
 * @returns {{ declared: Set<string>, assigned: Set<string>, isStrict: boolean, hoisted: string, body: string }}
 */
function rewrite(code) {
  const rewriter = new Rewriter(code.replace(/^#!/, "//"));
  const parsed = parse(rewriter.code);
  const statements = parsed.filter(({ type }) => type !== "EmptyStatement");
  const isStrict = statements.some(({ directive }) => directive === "use strict");
  const last = statements.at(-1)?.type === "ExpressionStatement" ? statements.pop()?.expression : undefined;
  for (const statement of statements) rewriter.topLevel(statement);
  if (last) {
    // The last value is awaited unless it is an assignment: a promise that is put in a variable is meant for later.
    rewriter.surround(last, last.type === "AssignmentExpression" ? "$cell.keep((" : "$cell.settle((", "))");
  }
  rewriter.markNames(parsed);
  const { declared, assigned, hoisted } = rewriter;
  return { declared, assigned, isStrict, hoisted: hoisted.join(""), body: rewriter.result() };
}

/**
 * Adds the same marks to the text that a cell gives to `eval` as the cell itself got.
 * @param {unknown} code
 * @param {string[]} local
 */
function mark(code, local) {
  try {
    const rewriter = new Rewriter(/** @type {string} */ (code));
    rewriter.markNames(parse(rewriter.code), local);
    return typeof code === "string" ? rewriter.result() : code;
  } catch {
    return code; // `eval` says what is wrong with it
  }
}

module.exports = { mark, rewrite };
