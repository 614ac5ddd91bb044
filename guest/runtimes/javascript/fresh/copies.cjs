// Lets a program start itself again, as `new Worker(__filename)` and `fork(__filename)` do,
// although there is no file by that name.
"use strict";

const { ChildProcess } = require("node:child_process");
const fs = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");
const { pathToFileURL } = require("node:url");
const threads = require("node:worker_threads");

/**
 * @param {string} file Where the source really is.
 * @param {string} filename Where it appears to be.
 */
function allow(file, filename) {
  const names = [filename, pathToFileURL(filename).href];
  const isProgram = (/** @type {unknown} */ name) => names.includes(String(name)) && !fs.existsSync(filename);

  /**
   * Writes a real script that starts the program, and returns its path.
   * It lies beside the source, and is removed with it.
   */
  function launcher() {
    const script = `${file}.${process.pid}-${threads.threadId}.cjs`;
    const [program, ...where] = [require.resolve("./program.cjs"), file, filename].map((text) => JSON.stringify(text));
    if (!fs.existsSync(script)) fs.writeFileSync(script, `require(${program}).start(${where});`);
    return script;
  }

  threads.Worker = new Proxy(threads.Worker, {
    construct: (Worker, [name, ...rest], target) =>
      Reflect.construct(Worker, [isProgram(name) ? launcher() : name, ...rest], target),
  });
  syncBuiltinESMExports();

  const children = /** @type {any} */ (ChildProcess.prototype);
  const { spawn } = children;
  children.spawn = function (/** @type {{ file: string, args: string[] }} */ options) {
    if (options.file === process.execPath || options.file === "node") {
      options.args = options.args.map((argument) => (isProgram(argument) ? launcher() : argument));
    }
    return spawn.call(this, options);
  };
}

module.exports = { allow };
