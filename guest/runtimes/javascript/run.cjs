// A fresh run. Any Node can parse this file, so one that is too old for the rest can be told why.
"use strict";

try {
  require("./fresh/gate.cjs");
} catch (error) {
  require("./modules/version.cjs").refuseIfOld();
  throw error;
}
