// The hooks of hooks.cjs in the asynchronous form that Node before 22.15 runs on its own thread.
import { resolution } from "./hooks.cjs";
import { findPackagesInstalledLater } from "./workspace.cjs";

/** @typedef {import("./hooks.cjs").Main} Main */
/** @typedef {import("./hooks.cjs").Hook} Hook */

/** @type {Main | undefined} */
let main;

/** @param {Main} [data] */
export function initialize(data) {
  main = data;
  // This is needed here too, since Node tries `require` after a failed import, to word its error.
  findPackagesInstalledLater();
}

/** @type {Hook} */
export async function resolve(specifier, context, next) {
  const steps = resolution(main, specifier, context, next);
  let step = steps.next();
  while (!step.done) {
    step = await Promise.resolve(step.value).then(steps.next.bind(steps), steps.throw.bind(steps));
  }
  return step.value;
}

/** @type {Hook} */
export async function load(url, context, next) {
  return url === main?.url ? { format: "module", source: main.source, shortCircuit: true } : next(url, context);
}
