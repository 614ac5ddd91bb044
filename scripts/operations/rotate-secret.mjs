// The body of scripts/rotate-secret.

import { Bridge } from "./bridge.mjs";
import { UsageFailure, parseArguments, run, seconds } from "./command-line.mjs";
import { Rotation } from "./rotation.mjs";
import { DEFAULT_PATH, SecretFile } from "./secret-file.mjs";

const STEPS = /** @type {const} */ (["begin", "finish", "rollback", "revoke"]);

await run(async () => {
  const { values: options, positionals } = parseArguments({
    allowPositionals: true,
    options: {
      url: { type: "string" },
      "secret-file": { type: "string", default: DEFAULT_PATH },
      settle: { type: "string", default: "60" },
      wait: { type: "string", default: "300" },
    },
  });
  const step = STEPS.find((name) => name === positionals.join(" "));
  if (!step) throw new UsageFailure(`name one step: ${STEPS.join(", ")}`);
  const url = options.url ?? process.env.SANDBRIDGE_BRIDGE_URL;
  if (!url) throw new UsageFailure("name the bridge with --url or SANDBRIDGE_BRIDGE_URL");
  const patience = { wait: seconds("--wait", options.wait), settle: seconds("--settle", options.settle) };

  await new Rotation(new Bridge(url), new SecretFile(options["secret-file"]), patience)[step]();
});
