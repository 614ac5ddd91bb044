// Errors as text.
"use strict";

const path = require("node:path");
const { inspect, types } = require("node:util");
const { writeAll } = require("./output.cjs");
const { unmarked } = require("./scope.cjs");

const RUNTIME = path.dirname(__dirname);
/** Matches a stack frame's line. A brace follows the last frame of an error that has properties. */
const FRAME = /^\s+at .*?( \{)?$/;
/** Matches the frames to hide: those of the code around a cell, and Node's own where it calls the kernel. */
const PLUMBING = /\$cell\d|\/<cell>:|node:internal\/process\/task_queues|node:vm:|node:async_hooks:/;

/** @type {Map<string, string>} The source of each cell, by the name that stack traces give it. */
const sources = new Map();

/** @param {unknown} thrown */
function describe(thrown) {
  /** @type {string[]} */
  const lines = [];
  for (const line of unmarked(inspect(thrown)).split("\n")) {
    const frame = FRAME.exec(line);
    if (!frame || !(line.includes(RUNTIME) || PLUMBING.test(line))) lines.push(line);
    else if (frame[1]) lines.push(`${lines.pop()} {`);
  }
  // Column numbers are removed, since they refer to the rewritten cell.
  const text = lines.join("\n").replace(/(<cell \d+>:\d+):\d+/g, "$1");
  const [place, cell, number] = /(<cell \d+>):(\d+)/.exec(text) ?? [];
  const quoted = sources.get(cell)?.split("\n")[Number(number) - 1]?.slice(0, 300);
  return `${quoted ? `${place}\n${quoted}\n\n` : ""}${thrown instanceof Error ? "" : "Uncaught "}${text}`;
}

/**
 * Writes the report of what was thrown to stderr, and returns its name, its message and that report.
 * @param {unknown} thrown
 */
function error(thrown) {
  let parts = ["Uncaught", "", "Uncaught a value that cannot be printed\n"];
  try {
    parts[2] = `${describe(thrown)}\n`;
    const isError = thrown instanceof Error;
    parts = [isError ? String(thrown.name) : parts[0], String(isError ? thrown.message : thrown), parts[2]];
  } catch {
    // Printing can throw, since it runs the user's getters and inspectors. The fallback text is used then.
  }
  writeAll(2, Buffer.from(parts[2]));
  return parts;
}

/** @param {unknown} thrown */
function isOfMissingPackage(thrown) {
  // The message is read without running any getter of the user's.
  // An error from the loader's thread may be a plain object.
  const message = !types.isProxy(thrown) && Object.getOwnPropertyDescriptor(Object(thrown), "message")?.value;
  return typeof message === "string" && /^Cannot find (module|package) '[^./]/.test(message);
}

module.exports = { error, isOfMissingPackage, sources };
