// How the operators' scripts take arguments and report.

import { parseArgs } from "node:util";

/** A problem that the operator can put right. */
export class Failure extends Error {
  status = 1;

  /**
   * @param {string} problem
   * @param {string} [hint]
   */
  constructor(problem, hint) {
    super(hint ? `${problem}\nhint: ${hint}` : problem);
  }
}

export class UsageFailure extends Failure {
  status = 2;

  /** @param {string} problem */
  constructor(problem) {
    super(problem, "see --help");
  }
}

/**
 * @template {import("node:util").ParseArgsConfig} T
 * @param {T} config
 */
export function parseArguments(config) {
  try {
    return parseArgs(config);
  } catch (error) {
    throw new UsageFailure(/** @type {Error} */ (error).message);
  }
}

/**
 * @param {string} option
 * @param {string} text
 */
export function seconds(option, text) {
  if (!/^\d+(\.\d+)?$/.test(text)) throw new UsageFailure(`${option} takes a number of seconds, not "${text}"`);
  return Number(text);
}

/** @param {string} message */
export function say(message) {
  console.error(message);
}

/** @param {() => Promise<void>} script */
export async function run(script) {
  try {
    await script();
  } catch (error) {
    const fromTheSystem = error instanceof Error && "syscall" in error;
    if (!(error instanceof Failure || fromTheSystem)) throw error;
    say(`error: ${error.message}`);
    process.exitCode = error instanceof Failure ? error.status : 1;
  }
}
