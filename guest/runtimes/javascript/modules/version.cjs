// Explains a failure on a Node that is too old.
// It is called only when a feature is missing, so programs that do not need that feature still run.
"use strict";

function refuseIfOld() {
  const [major, minor] = process.versions.node.split(".").map(Number);
  if (major > 20 || (major === 20 && minor >= 6)) return;
  console.error(`Node ${process.versions.node} is too old for this program. Sandbridge supports Node 20.6 to 26.`);
  process.exit(1);
}

module.exports = { refuseIfOld };
