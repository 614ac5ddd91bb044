// Usage: drive.cjs DEVTOOLS URL CODE. Runs CODE in the page, as the body of an async function, and prints its value.
// CODE has `until(check)`, which waits for `check` to give something.
const { openTab } = require("./tab.cjs");

const UNTIL = `async (check) => {
  for (let tries = 0; tries < 600; tries++) {
    const found = await check();
    if (found) return found;
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
  throw new Error(\`\${check} gave nothing, on a page that says: \${document.body.innerText}\`);
}`;

// Chromium drops its open requests, even to loopback, when the machine's addresses change, as they do whenever
// another test starts a container. The page is then loaded again, as a user would do.
const DROPPED = "net::ERR_NETWORK_CHANGED";
const MAX_LOADS = 3;

async function main([devtools, url, code]) {
  const tab = await openTab(devtools);
  for (let loads = 1; ; loads++) {
    await tab.visit(url);
    const outcome = await tab.evaluate(`(async (until) => { ${code} })(${UNTIL}).catch(String)`);
    const failed = outcome.startsWith("Error");
    const failures = tab.failures.splice(0);
    if (failed && failures.includes(DROPPED) && loads < MAX_LOADS) continue;
    console.log(failed ? `${outcome}\nIts failed requests: ${failures.join(", ")}` : outcome);
    process.exit();
  }
}

main(process.argv.slice(2));
