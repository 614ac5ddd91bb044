// The life of a cell: it is compiled, runs, and ends once, whether it returns, throws, exits or is interrupted.
"use strict";

const { setImmediate } = require("node:timers");
const { isPromise } = require("node:util").types;
const vm = require("node:vm");
const { findPackagesInstalledLater } = require("../modules/workspace.cjs");
const channel = require("./channel.cjs");
const input = require("./input.cjs");
const loading = require("./loading.cjs");
const origins = require("./origins.cjs");
const output = require("./output.cjs");
const owners = require("./owners.cjs");
const report = require("./report.cjs");
const { mark, rewrite } = require("./rewrite.cjs");
const scope = require("./scope.cjs");
const typescript = require("./typescript.cjs");
const values = require("./values.cjs");
const watchdog = require("./watchdog.cjs");

/** @type {Cell | undefined} */
let running;
let count = 0;
/** Shared by all the cells since the last reset. The next reset marks it as over, which stops them. */
let era = { isOver: false };

/** One cell. The code that rewrite.cjs produces calls its public members, as `$cell`. */
class Cell {
  name = `<cell ${++count}>`;
  #era = era;
  #isStopped = false;
  /** @type {unknown} */
  #value;
  #awaitsValue = false;

  freeze = scope.freeze;
  import = loading.importModule;
  importInto = loading.importInto;
  mark = mark;
  meta = loading.meta;

  get stopped() {
    return this.#isStopped || this.#era.isOver;
  }

  /**
   * Called after each top-level `await`, so that a cell that wakes after it was stopped goes no further.
   * @param {unknown} result
   */
  resume(result) {
    if (this.stopped) throw new Error("The cell was stopped");
    return result;
  }

  /** @param {unknown} value */
  keep(value) {
    this.#value = value;
  }

  /** @param {unknown} value */
  settle(value) {
    this.#value = value;
    this.#awaitsValue = isPromise(value);
  }

  /** @param {import("./channel.cjs").Request} request */
  async run({ code, inputPath, valueLimit }) {
    try {
      input.attach(inputPath);
      report.sources.set(this.name, code);
      const returned = await compile(code, this)();
      const value = this.#awaitsValue ? await this.#value : (returned ?? this.#value);
      if (!this.stopped) this.end(Number(process.exitCode ?? 0), values.fields(value, valueLimit));
    } catch (error) {
      if (this.stopped) return;
      const [[name], [message, omitted], [traceback]] = report.error(error).map((it) => values.shortened(it, valueLimit));
      channel.send({ type: "raised", exception: { name, message, traceback }, omitted });
      if (report.isOfMissingPackage(error)) channel.send({ type: "hint", hint: "missingModule" });
      this.end(1);
    }
  }

  /**
   * @param {number} exitCode
   * @param {string} [reason] Text for stderr. It is not written if the cell has ended by itself meanwhile.
   */
  stop(exitCode, reason) {
    this.#isStopped = true;
    owners.clearStoppedTimers();
    this.end(exitCode, {}, reason);
  }

  /** @param {number} exitCode */
  end(exitCode, valueFields = {}, reason = "") {
    // The cell ends after one turn of the event loop, in which Node reports the rejections that it left unhandled.
    setImmediate(() => {
      if (running !== this) return;
      running = undefined;
      input.detach();
      output.writeAll(2, Buffer.from(reason));
      const names = loading.staleModules(report.sources.get(this.name) ?? "");
      if (names.length > 0) channel.send({ type: "staleModules", names });
      channel.send({ type: "done", exitCode: exitCode & 0xff, ...valueFields });
    });
  }
}

/**
 * @param {string} code
 * @param {Cell} cell
 * @returns {() => Promise<unknown>}
 */
function compile(code, cell) {
  const filename = cell.name;
  try {
    const { declared, assigned, isStrict, hoisted, body } = rewrite(code);
    scope.declare(declared);
    scope.expectAssignments(assigned);
    const head = `${isStrict ? '"use strict";' : ""} return async () => {${hoisted}`;
    const make = vm.compileFunction(`${head} ${body}\n}`, ["$cell"], { filename });
    loading.prepareFor(code);
    return make.call(globalThis, cell);
  } catch (error) {
    const { message, loc } = /** @type {Error & { loc?: { line: number } }} */ (error);
    if (!loc) throw error;
    const untyped = typescript.withoutTypes(code);
    if (untyped !== undefined && untyped !== code) return compile(untyped, cell);
    if (typescript.seemsTyped(code)) channel.send({ type: "hint", hint: "typeScript" });
    // A new error is made, since the parser's own has a stack of only the parser's frames.
    const mistake = new SyntaxError(message.replace(/ \(\d+:\d+\)$/, ""));
    mistake.stack = `${mistake}\n    at ${filename}:${loc.line}`;
    throw mistake;
  }
}

/** @param {import("./channel.cjs").Request} request */
function run(request) {
  if (request.reset) {
    era.isOver = true;
    era = { isOver: false };
    owners.clearTimers(() => true);
    report.sources.clear();
    scope.reset(loading.variables());
  }
  process.exitCode = undefined;
  watchdog.dropOldSignals(request.interrupts);
  catchStrayErrors();
  running = new Cell();
  owners.actAs(running);
  origins.enter(running);
  channel.send({ type: "started" });
  running.run(request);
}

function interrupt() {
  if (!running) return false;
  owners.actAs(undefined);
  running.stop(1, "Interrupted\n");
  return true;
}

/**
 * Our replacement for `process.exit`, which ends only the cell whose code called it.
 * @param {number | string | null} [code]
 * @returns {never}
 */
function exit(code) {
  const cell = origins.current(running);
  const exitCode = Number(code ?? process.exitCode ?? 0);
  owners.actAs(undefined);
  if (cell && cell !== running) {
    const note = `A callback of ${cell.name} called process.exit(${exitCode}), which ended only that cell's work\n`;
    output.writeAll(2, Buffer.from(note));
  }
  cell?.stop(exitCode);
  return watchdog.unwind();
}

/**
 * @param {unknown} error
 * @param {unknown} origin The promise, for a rejection.
 */
function reportStray(error, origin) {
  const owner = isPromise(origin) ? owners.of(origin) : owners.current();
  if (!owner?.stopped) report.error(error);
}

/** Listens for uncaught errors. It is called for each cell, since an earlier one may have removed every listener. */
function catchStrayErrors() {
  for (const event of ["uncaughtException", "unhandledRejection"]) {
    if (process.listenerCount(event) === 0) process.on(event, reportStray);
  }
}

function setUp() {
  output.bypassStreamQueues();
  owners.setUp();
  origins.setUp(() => running);
  scope.hideMarksInFunctions();
  findPackagesInstalledLater();
  scope.reset(loading.variables());
  process.argv.splice(1, 1, loading.meta.filename);
  process.exit = exit;
  Object.defineProperty(globalThis, "$isStopped", { value: () => owners.current()?.stopped });
}

module.exports = { interrupt, run, setUp };
