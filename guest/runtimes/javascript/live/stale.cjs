// Finds the workspace's modules whose files have changed since Node loaded them.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { fileURLToPath } = require("node:url");
const { Module } = require("../modules/workspace.cjs");

const workspace = path.resolve(".") + path.sep;

/**
 * When each copy's file had last changed as it was loaded: by its address if it was imported, and by its object if it was required.
 * @type {Map<unknown, number>}
 */
const loadedAt = new Map();

/**
 * By file: that time for the copy that was last asked for, and the last change that was reported.
 * @type {Map<string, { seen: number, reported?: number }>}
 */
const loaded = new Map();

/** @param {string} file */
const changedAt = (file) => (fs.existsSync(file) ? fs.statSync(file).ctimeMs : 0);

/**
 * @param {string} file
 * @param {unknown} copy
 */
function note(file, copy) {
  if (!file.startsWith(workspace) || file.includes(`${path.sep}node_modules${path.sep}`)) return;
  const seen = loadedAt.get(copy) ?? changedAt(file);
  loadedAt.set(copy, seen);
  if (loaded.get(file)?.seen !== seen) loaded.set(file, { seen });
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
    const changed = changedAt(file);
    if (changed > entry.seen && (entry.reported !== changed || code.includes(path.parse(file).name))) {
      entry.reported = changed;
      stale.push(file.slice(workspace.length));
    }
  }
  return stale;
}

module.exports = { changedModules, noteImport };
