// The live JavaScript interpreter, which takes cells from the guest on descriptor 3.
"use strict";

// First, and in words that any Node can parse, so that the guest can refuse one that is too old.
const version = process.versions.node.split(".", 2).map(Number);
require("fs").writeSync(3, `${JSON.stringify({ type: "hello", version })}\n`);

// Next, so that its thread starts while the rest loads.
const watchdog = require("./live/watchdog.cjs");
const watching = watchdog.start(() => cells.interrupt());

const cells = require("./live/cells.cjs");
const channel = require("./live/channel.cjs");

cells.setUp();
watching.then(() => channel.listen(cells.run));
