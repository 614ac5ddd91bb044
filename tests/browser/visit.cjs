// Usage: visit.cjs DEVTOOLS SCREENSHOT URL... Prints what each page shows, once it or a frame of it has the title "done".
"use strict";

const { chromium } = require("playwright-core");

async function finishedFrame(page) {
  for (let tries = 0; tries < 600; tries++) {
    for (const frame of page.frames()) {
      if ((await frame.title().catch(() => "")) === "done") return frame;
    }
    await page.waitForTimeout(100);
  }
  throw new Error(`${page.url()} did not finish`);
}

async function main([devtools, screenshot, ...urls]) {
  const browser = await chromium.connectOverCDP(devtools);
  const page = await browser.contexts()[0].newPage();
  const seen = [];
  for (const url of urls) {
    await page.goto(url);
    const text = await (await finishedFrame(page)).innerText("body");
    await page.screenshot({ path: screenshot });
    // Long enough for a page to lead elsewhere.
    await page.waitForTimeout(1500);
    seen.push({ text: text.trim(), address: page.url(), around: await page.innerText("body") });
  }
  console.log(JSON.stringify(seen));
  await browser.close();
}

main(process.argv.slice(2));
