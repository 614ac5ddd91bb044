// Checks a command line against the definitions that the real wrangler parses with.

import assert from "node:assert/strict";
import { parseArgs } from "node:util";
import { experimental_getWranglerCommands as getWranglerCommands } from "wrangler";

const { registry } = getWranglerCommands();

export function assertWranglerAccepts(commandLine) {
  const args = [...commandLine];
  let node = registry;
  while (node.subtree.has(args[0])) node = node.subtree.get(args.shift());
  assert.equal(node.definition?.type, "command", `wrangler has no such command: ${commandLine}`);

  const { args: declared = {}, positionalArgs = [] } = node.definition;
  const options = Object.fromEntries(
    Object.entries(declared).map(([name, { type }]) => [name, { type: type === "boolean" ? "boolean" : "string" }]),
  );
  const { values, positionals } = parseArgs({ args, options, allowPositionals: true, allowNegative: true });
  assert.ok(positionals.length <= positionalArgs.length, `too many arguments: ${commandLine}`);
  positionals.forEach((value, index) => (values[positionalArgs[index]] = value));

  for (const [name, { choices, demandOption }] of Object.entries(declared)) {
    if (demandOption) assert.ok(name in values, `${name} is required: ${commandLine}`);
    if (choices && name in values) assert.ok(choices.includes(values[name]), `bad ${name}: ${commandLine}`);
  }
}
