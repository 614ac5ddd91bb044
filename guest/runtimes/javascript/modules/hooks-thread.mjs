// The hooks of hooks.cjs in the asynchronous form that Node before 22.15 runs on its own thread.
import { createRequire } from "node:module";

/** @typedef {import("./hooks.cjs").Main} Main */
/** @typedef {(name: string, context: import("./hooks.cjs").Context, next: import("./hooks.cjs").Next) => Promise<object>} Hook */

/** @type {typeof import("./hooks.cjs")} */
const { resolution } = createRequire(import.meta.url)("./hooks.cjs");

/** @type {Main | undefined} */
let main;

/** @param {Main} [data] */
export function initialize(data) {
  main = data;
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
