// Drives real MCP hosts through a scripted model, and checks what that model receives.
import assert from 'node:assert/strict';
import { execFile, execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { cpSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import net from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { describe, test } from 'node:test';
import { promisify } from 'node:util';

import { hosts } from './hosts.mjs';

const { SANDBRIDGE_TEST_BIN: BINARY, SANDBRIDGE_TEST_MCP_HOSTS: HOSTS_PATH } = process.env;
const NOBODY = 65534;
const USER = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};

/** Makes a directory for one test, with a home, a project, the binary and these scripts. */
function makePlace(context) {
  const place = mkdtempSync(join(tmpdir(), 'sandbridge-hosts-'));
  context.after(() => rmSync(place, { recursive: true, force: true }));
  mkdirSync(join(place, 'home/project'), { recursive: true });
  cpSync(BINARY, join(place, 'bin/sandbridge'));
  cpSync(import.meta.dirname, join(place, 'scripts'), { recursive: true });
  return place;
}

/** Runs `converse.mjs` as a plain user, with only loopback, and with none of this machine's settings. */
async function converse(place, plan) {
  if (USER.uid) execFileSync('chown', ['-R', `${NOBODY}:${NOBODY}`, place]);
  const programs = [...HOSTS_PATH.split(':'), dirname(process.execPath)];
  const system = ['/usr', '/bin', '/lib', '/lib64', '/etc/passwd', '/etc/hosts', '/etc/alternatives', '/etc/ld.so.cache'];
  const words = [
    ['--unshare-net', '--unshare-pid', '--die-with-parent'],
    ['--proc', '/proc', '--dev', '/dev', '--tmpfs', '/tmp', '--tmpfs', '/run'],
    [...system, ...programs.map(dirname)].map((path) => ['--ro-bind-try', path, path]),
    ['--bind', place, place, '--chdir', join(place, 'home/project')],
    ['node', join(place, 'scripts/converse.mjs'), JSON.stringify(plan)],
  ].flat(2);
  const env = { HOME: join(place, 'home'), PATH: [join(place, 'bin'), ...programs, '/usr/bin', '/bin'].join(':') };
  const { stdout } = await promisify(execFile)('bwrap', words, { ...USER, env, maxBuffer: 1 << 26, timeout: 400_000 });
  return JSON.parse(stdout);
}

/** The JSON object in a result, around which a host may have put words of its own. */
const parsed = ({ text }) => JSON.parse(/\{"success".*\}/.exec(text)?.[0] ?? assert.fail(text));

const python = (code) => ['execute_python', { code }];
const shell = (command) => ['execute_command', { command }];

const DRAW = `import struct, zlib
chunk = lambda kind, data: struct.pack('>I', len(data)) + kind + data + struct.pack('>I', zlib.crc32(kind + data))
header, rows = struct.pack('>IIBBBBB', 64, 64, 8, 0, 0, 0, 0), zlib.compress((bytes(1) + bytes(range(64))) * 64)
open('a.png', 'wb').write(b'\\x89PNG\\r\\n\\x1a\\n' + chunk(b'IHDR', header) + chunk(b'IDAT', rows) + chunk(b'IEND', b''))`;

describe('added by install', { concurrency: true }, () => {
  for (const name of Object.keys(hosts(''))) {
    test(name, async (context) => {
      const first = [
        python("for n in range(5000): print(f'test_{n:04} passed')\nraise ValueError('the real cause')"),
        python(DRAW),
        ['read_file', { file_path: 'a.png' }],
        shell('sleep 70; echo finished | tee note.txt'),
        ['manage_job', { wait: 40 }],
      ];
      const conversations = [first, [shell('cat note.txt'), python('n')]];
      const [before, after] = await converse(makePlace(context), { name, conversations });
      assert.match(before.firstRequest, /Sandbridge runs code in a sandbox/);

      const [raised, , picture, begun, finished] = before.results;
      const { success, exitCode, stderr, stdout } = parsed(raised);
      assert.deepEqual([success, exitCode], [false, 1]);
      assert.match(stderr, /ValueError: the real cause/);
      assert.match(stdout, /^test_0000 passed\n[^]+\ntest_4999 passed\n$/);

      assert.equal(picture.pictures, 1, picture.text);
      assert.equal(parsed(begun).running, true);
      assert.deepEqual([parsed(finished).exitCode, parsed(finished).stdout], [0, 'finished\n']);
      assert.equal(parsed(after.results[0]).stdout, 'finished\n');
      assert.equal(parsed(after.results[1]).value, '4999');
    });
  }
});

/** Has Claude Code add to a variable twenty times, on the bridge at `url`. */
async function countToTwenty(context, place, url, secret) {
  const socket = join(place, 'bridge.sock');
  const { port, hostname } = new URL(url);
  const relay = net.createServer((near) => near.pipe(net.connect(port, hostname)).pipe(near).on('error', () => {}));
  await once(relay.listen(socket), 'listening');
  context.after(() => relay.close());
  const steps = [python('x = 0'), ...Array.from({ length: 20 }, () => python('x += 1; x'))];
  const bridge = { url, secret, socket, session: randomUUID() };
  const [{ results }] = await converse(place, { name: 'claude-code', conversations: [steps], bridge });
  assert.equal(parsed(results.at(-1)).value, '20');
}

describe('claude-code by URL keeps a variable', () => {
  test('serve', async (context) => {
    const place = makePlace(context);
    const secret = randomUUID();
    const env = { HOME: join(place, 'home'), PATH: '/usr/bin:/bin', BRIDGE_SECRET: secret };
    const serve = spawn(BINARY, ['serve', '--listen', '127.0.0.1:0'], { env, stdio: ['ignore', 'ignore', 'pipe'] });
    try {
      const [line] = await once(createInterface(serve.stderr), 'line');
      await countToTwenty(context, place, /http:\/\/[\d.:]+/.exec(line)[0], secret);
    } finally {
      serve.kill();
      await once(serve, 'exit');
    }
  });

  test('worker', (context) => {
    const { SANDBRIDGE_TEST_WORKER_URL: url, SANDBRIDGE_TEST_WORKER_SECRET: secret } = process.env;
    return countToTwenty(context, makePlace(context), url, secret);
  });
});
