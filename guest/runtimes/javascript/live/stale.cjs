// Finds the workspace's modules whose files have changed since Node loaded them.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { fileURLToPath } = require("node:url");
const { Module } = require("../modules/workspace.cjs");

const workspace = path.resolve(".") + path.sep;

/**
 * By file: what stands for the copy that was loaded, when that was first seen, and the last change that was reported.
 * @type {Map<string, { copy: unknown, seen: number, reported?: number }>}
 */
const loaded = new Map();

/**
 * @param {string} file
 * @param {unknown} copy
 */
function note(file, copy) {
  const isOwn = file.startsWith(workspace) && !file.includes(`${path.sep}node_modules${path.sep}`);
  if (isOwn && loaded.get(file)?.copy !== copy) loaded.set(file, { copy, seen: Date.now() + 1 });
}

/** @param {string} url A module that is being imported. Node loads each address once, query and all. */
function noteImport(url) {
  if (url.startsWith("file:") && !(fileURLToPath(url) in Module._cache)) note(fileURLToPath(url), url);
}

/**
 * Each change is given once, and again whenever `code` names its file.
 * @param {string} code The cell that has just run.
 * @returns {string[]} Paths in the workspace.
 */
function changedModules(code) {
  for (const file in Module._cache) note(file, Module._cache[file]);
  const stale = [];
  for (const [file, entry] of loaded) {
    const changed = fs.existsSync(file) ? fs.statSync(file).ctimeMs : 0;
    if (changed > entry.seen && (entry.reported !== changed || code.includes(path.parse(file).name))) {
      entry.reported = changed;
      stale.push(file.slice(workspace.length));
    }
  }
  return stale;
}

module.exports = { changedModules, noteImport };
