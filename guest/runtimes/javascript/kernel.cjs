// The live JavaScript interpreter, which takes cells from the guest on descriptor 3.
"use strict";

// First, so that its thread starts while the rest loads.
const watchdog = require("./live/watchdog.cjs");
const watching = watchdog.start(() => cells.interrupt());

const cells = require("./live/cells.cjs");
const channel = require("./live/channel.cjs");

cells.setUp();
watching.then(() => channel.listen(cells.run));
