// Formats a value as text of bounded size. For a large value, only the start and the end are ever formatted.
"use strict";

const { inspect } = require("node:util");

/** A value up to this many times the limit is formatted whole, so that what is left out is counted exactly. */
const WHOLE = 20;

/** @param {number | string} count */
const marker = (count) => `\n[... ${count} bytes omitted ...]\n`;

/**
 * Drops the middle of a long string or of an object's keys. `inspect` shortens arrays, maps and buffers by itself.
 * @param {any} value
 * @param {number} limit
 * @returns {[ends: unknown, leastSize?: number]}
 */
function withoutMiddle(value, limit) {
  if (typeof value === "string" && value.length > WHOLE * limit) {
    return [value.slice(0, limit) + value.slice(-limit), value.length];
  }
  const isRecord = typeof value === "object" && value && [Object.prototype, null].includes(Object.getPrototypeOf(value));
  const keys = isRecord ? Object.keys(value) : [];
  if (keys.length <= 2 * limit) return [value];
  const ends = [...keys.slice(0, limit), ...keys.slice(-limit)];
  const properties = ends.map((key) => [key, Object.getOwnPropertyDescriptor(value, key)]);
  return [Object.create(Object.getPrototypeOf(value), Object.fromEntries(properties)), 5 * keys.length];
}

/**
 * Formats a value as the fields of a `done` message.
 * @param {unknown} value
 * @param {number} limit In bytes.
 */
function fields(value, limit) {
  if (value === undefined) return {};
  const [ends, leastSize] = withoutMiddle(value, limit);
  const maxStringLength = typeof ends === "string" ? null : limit;
  const [text, valueOmitted] = shortened(inspect(ends, { depth: 4, maxStringLength }), limit, leastSize);
  return { value: text, valueOmitted };
}

/**
 * Cuts the middle out of a text that is over the limit.
 * @param {string} whole
 * @param {number} limit In bytes.
 * @param {number} [leastSize] How long the text would be at least, if some is already left out.
 * @returns {[text: string, omitted: number]}
 */
function shortened(whole, limit, leastSize) {
  const bytes = Buffer.from(whole);
  if (bytes.length <= limit) return [bytes.toString(), 0];

  const size = leastSize ?? bytes.length;
  const gap = (/** @type {number} */ count) => marker(leastSize ? `at least ${count}` : count);
  const isInsideCharacter = (/** @type {number} */ at) => (bytes[at] & 0xc0) === 0x80;
  let head = Math.floor(Math.max(limit - gap(size).length, 0) / 2);
  let tail = bytes.length - head;
  while (isInsideCharacter(head)) head--;
  while (isInsideCharacter(tail)) tail++;
  const omitted = size - head - (bytes.length - tail);
  const text = bytes.toString("utf8", 0, head) + gap(omitted) + bytes.toString("utf8", tail);
  return [text.slice(0, limit), omitted];
}

module.exports = { fields, shortened };
