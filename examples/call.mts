async function call(tool: string, input: object) {
  const url = `${process.env.SANDBRIDGE_BRIDGE_URL}/v1/tools/${tool}`;
  const headers = { authorization: `Bearer ${process.env.SANDBRIDGE_TOKEN}` };
  const response = await fetch(url, { method: "POST", headers, body: JSON.stringify(input) });
  if (!response.ok) throw new Error(await response.text());
  return (await response.json()) as { sessionId: string; value?: string };
}

const { sessionId } = await call("execute_python", { code: "total = sum(range(101))" });
console.log((await call("execute_python", { code: "total / 100", sessionId })).value);
