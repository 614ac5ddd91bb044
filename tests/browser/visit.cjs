// Usage: visit.cjs DEVTOOLS SCREENSHOT URL... Prints the message that each page, or a frame of it, posts to the top.
const { writeFileSync } = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const { openTab } = require("./tab.cjs");

async function main([devtools, screenshot, ...urls]) {
  const tab = await openTab(devtools);
  const source = "window.posted = new Promise((resolve) => addEventListener('message', ({ data }) => resolve(data)))";
  await tab.send("Page.addScriptToEvaluateOnNewDocument", { source });
  const seen = [];
  for (const url of urls) {
    const around = await tab.visit(url);
    const text = await tab.evaluate("posted");
    writeFileSync(screenshot, (await tab.send("Page.captureScreenshot")).data, "base64");
    // Long enough for a page to lead elsewhere.
    await sleep(1500);
    seen.push({ text, around, address: await tab.evaluate("location.href") });
  }
  console.log(JSON.stringify(seen));
  process.exit();
}

main(process.argv.slice(2));
