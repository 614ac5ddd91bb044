// The live JavaScript interpreter, which takes cells from the guest on descriptor 3.
"use strict";

// The version is sent first, in syntax that any Node can parse, so that the guest can refuse one that is too old.
const version = process.versions.node.split(".", 2).map(Number);
require("fs").writeSync(3, `${JSON.stringify({ type: "hello", version })}\n`);

// The watchdog is loaded next, so that its thread starts while the rest loads.
const watchdog = require("./live/watchdog.cjs");
const watching = watchdog.start(() => cells.interrupt());

const cells = require("./live/cells.cjs");
const channel = require("./live/channel.cjs");

cells.setUp();
watching.then(() => channel.listen(cells.run));
