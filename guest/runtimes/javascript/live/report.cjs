// Values and errors as text.
"use strict";

const path = require("node:path");
const { inspect } = require("node:util");
const { writeAll } = require("./output.cjs");

const RUNTIME = path.dirname(__dirname);
/** A brace follows the last frame of an error that has properties. */
const FRAME = /^\s+at .*?( \{)?$/;
/** Frames of the code around a cell, and of Node's where it calls the kernel. */
const PLUMBING = /\$cell\d|\/<cell>:|node:internal\/(process\/task_queues|deps\/acorn)|node:vm:/;

/** @type {Map<string, string>} The source of each cell, by the name that stack traces give it. */
const sources = new Map();

/** @param {unknown} thrown */
function describe(thrown) {
  /** @type {string[]} */
  const lines = [];
  for (const line of inspect(thrown).split("\n")) {
    const frame = FRAME.exec(line);
    if (!frame || !(line.includes(RUNTIME) || PLUMBING.test(line))) lines.push(line);
    else if (frame[1]) lines.push(`${lines.pop()} {`);
  }
  // Columns are those of the rewritten cell.
  const text = lines.join("\n").replace(/(<cell \d+>:\d+):\d+/g, "$1");
  const [place, cell, number] = /(<cell \d+>):(\d+)/.exec(text) ?? [];
  const quoted = sources.get(cell)?.split("\n")[Number(number) - 1]?.slice(0, 300);
  return `${quoted ? `${place}\n${quoted}\n\n` : ""}${thrown instanceof Error ? "" : "Uncaught "}${text}`;
}

/** @param {unknown} thrown */
function error(thrown) {
  let text = "Uncaught a value that cannot be printed";
  try {
    text = describe(thrown);
  } catch {
    // Printing runs getters and inspectors of the user's.
  }
  writeAll(2, Buffer.from(`${text}\n`));
}

/** @param {number} count */
const marker = (count) => `\n[... ${count} bytes omitted ...]\n`;

/**
 * A value as the fields of a `done` message, cut to its start and end.
 * @param {unknown} result
 * @param {number} limit In bytes.
 */
function value(result, limit) {
  if (result === undefined) return {};
  const bytes = Buffer.from(inspect(result, { depth: 4, maxStringLength: null }));
  if (bytes.length <= limit) return { value: bytes.toString() };

  const isInsideCharacter = (/** @type {number} */ at) => (bytes[at] & 0xc0) === 0x80;
  let head = Math.floor(Math.max(limit - marker(bytes.length).length, 0) / 2);
  let tail = bytes.length - head;
  while (isInsideCharacter(head)) head--;
  while (isInsideCharacter(tail)) tail++;
  const text = bytes.toString("utf8", 0, head) + marker(tail - head) + bytes.toString("utf8", tail);
  return { value: text.slice(0, limit), valueOmitted: tail - head };
}

module.exports = { error, sources, value };
