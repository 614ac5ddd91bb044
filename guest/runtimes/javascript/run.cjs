// The entry point of a fresh run. Any Node can parse this file, so that one too old for the rest gets a clear error.
"use strict";

try {
  require("./fresh/gate.cjs");
} catch (error) {
  require("./modules/version.cjs").refuseIfOld();
  throw error;
}
