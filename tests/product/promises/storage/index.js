// Stands in for the Worker, to copy its storage out as JSON (GET /?sandbox=ID...) or back in (PUT /).

const ask = async (objects, name, body) =>
  (await objects.getByName(name).fetch("http://object/", { method: body ? "PUT" : "GET", body: JSON.stringify(body) })).json();

const bytes = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));

async function dump(env, sandboxes) {
  const { objects } = await env.FILES.list();
  const read = async ({ key }) => {
    const object = await env.FILES.get(key);
    return { key, metadata: object.customMetadata, base64: btoa(String.fromCharCode(...(await object.bytes()))) };
  };
  const records = await Promise.all(sandboxes.map(async (name) => [name, await ask(env.SANDBOX, name)]));
  return {
    writtenAt: Date.now(),
    r2: await Promise.all(objects.map(read)),
    sandboxes: Object.fromEntries(records),
    fleet: await ask(env.FLEET, "fleet"),
  };
}

async function load(env, { writtenAt, r2, sandboxes, fleet }) {
  // Leases and keys expire within a day, so they are loaded as if no time had passed.
  for (const row of fleet.rows) row.expires += Date.now() - writtenAt;
  await Promise.all([
    ...r2.map(({ key, metadata, base64 }) => env.FILES.put(key, bytes(base64), { customMetadata: metadata })),
    ...Object.entries(sandboxes).map(([name, stored]) => ask(env.SANDBOX, name, stored)),
    ask(env.FLEET, "fleet", fleet),
  ]);
  return {};
}

export default {
  async fetch(request, env) {
    const { pathname, searchParams } = new URL(request.url);
    if (pathname === "/health") return new Response();
    const work = request.method === "PUT" ? load(env, await request.json()) : dump(env, searchParams.getAll("sandbox"));
    return Response.json(await work);
  },
};

export class Sandbox {
  constructor({ storage }) {
    this.kv = storage.kv;
  }

  async fetch(request) {
    for (const [key, value] of Object.entries(request.method === "PUT" ? await request.json() : {})) {
      this.kv.put(key, value);
    }
    return Response.json(Object.fromEntries(this.kv.list()));
  }
}

export class Fleet {
  constructor({ storage }) {
    this.sql = storage.sql;
  }

  async fetch(request) {
    if (request.method === "PUT") {
      const { schema, rows, tables } = await request.json();
      for (const statement of schema) this.sql.exec(statement);
      for (const [table, records] of Object.entries({ entries_v1: rows, ...tables })) {
        for (const values of records.map(Object.values)) {
          this.sql.exec(`INSERT INTO ${table} VALUES (${values.map(() => "?")})`, ...values);
        }
      }
    }
    const definitions = this.sql.exec("SELECT * FROM sqlite_master WHERE tbl_name GLOB '*_v[0-9]' AND sql NOT NULL").toArray();
    const contents = definitions.map(({ tbl_name: table }) => [table, this.sql.exec(`SELECT * FROM ${table}`).toArray()]);
    const { entries_v1: rows, ...tables } = Object.fromEntries(contents);
    return Response.json({ schema: definitions.map(({ sql }) => sql), rows, tables });
  }
}
