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

async function main([devtools, url, code]) {
  const tab = await openTab(devtools);
  await tab.visit(url);
  console.log(await tab.evaluate(`(async (until) => { ${code} })(${UNTIL}).catch(String)`));
  process.exit();
}

main(process.argv.slice(2));
