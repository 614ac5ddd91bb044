// Adds Sandbridge to one MCP host, and runs that host once for each conversation. It prints what the model received.
//
// It runs inside the namespace that `hosts.test.mjs` makes, and takes `{name, conversations, bridge}` as JSON.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import net from 'node:net';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { json } from 'node:stream/consumers';

import { MODEL_PORT, hosts } from './hosts.mjs';

const { name, conversations, bridge } = JSON.parse(process.argv[2]);
const host = hosts(process.cwd())[name];

async function run(program, ...words) {
  const env = { ...process.env, ...host.env };
  const [status] = await once(spawn(program, words, { env, stdio: ['ignore', 2, 2] }), 'exit');
  if (status !== 0) throw new Error(`${program} ended with ${status}`);
}

/** The call that follows `results`. As a model would, it copies a job's id, and names a session if the schema insists. */
function nextCall(steps, results, request) {
  if (results.length >= steps.length) return undefined;
  const [tool, input] = steps[results.length];
  const call = { id: `call_${results.length}`, name: host.prefix + tool, input: { ...input } };
  if (tool === 'manage_job') call.input.jobId = /"jobId":"([^"]+)"/.exec(results.at(-1).text)?.[1];
  const schema = request.tools?.find((offered) => offered.name === call.name)?.input_schema;
  if (schema?.required?.includes('sessionId')) call.input.sessionId = bridge.session;
  return call;
}

async function converse(steps) {
  const received = { firstRequest: undefined, results: [] };
  const model = http.createServer(async (incoming, response) => {
    const request = await json(incoming).catch(() => ({}));
    if (!request.stream && !incoming.url.includes('stream')) return response.end('{"input_tokens": 1}');
    const results = host.api.results(request);
    // Each result is kept as it first arrives, since a host may shorten it in later requests.
    received.results.push(...results.slice(received.results.length));
    received.firstRequest ??= JSON.stringify(request);
    response.setHeader('content-type', 'text/event-stream');
    for (const event of host.api.answer(nextCall(steps, results, request))) {
      response.write(`${event.type ? `event: ${event.type}\n` : ''}data: ${JSON.stringify(event)}\n\n`);
    }
    response.end();
  });
  await once(model.listen(MODEL_PORT, '127.0.0.1'), 'listening');
  await run(...host.command);
  model.close();
  return received;
}

for (const [path, text] of Object.entries(host.files)) {
  mkdirSync(dirname(join(homedir(), path)), { recursive: true });
  writeFileSync(join(homedir(), path), text);
}
if (bridge) {
  // The bridge is outside the namespace, and is reached through a Unix socket.
  const relay = net.createServer((near) => near.pipe(net.connect(bridge.socket)).pipe(near).on('error', () => {}));
  relay.listen(new URL(bridge.url).port, '127.0.0.1').unref();
  const header = `Authorization: Bearer ${bridge.secret}`;
  await run('claude', 'mcp', 'add', '--transport', 'http', 'sandbridge', `${bridge.url}/mcp`, '--header', header);
} else {
  await run('sandbridge', 'install', name);
}
const transcripts = [];
for (const steps of conversations) transcripts.push(await converse(steps));
process.stdout.write(JSON.stringify(transcripts), () => process.exit());
