// The real Worker, with a bucket that takes one write a second to a key, as R2 does. Tests reach it at /bucket.

import Real, { Sandbox as RealSandbox } from "./real/index.js";

export { Fleet } from "./real/index.js";

const lastWrites = new Map();
let isDown = false;
let hasOlderGuest = false;

function strict(bucket) {
  const get = (_, name) => {
    if (name === "constructor") return bucket.constructor;
    if (name !== "put" && name !== "createMultipartUpload") return bucket[name].bind(bucket);
    return async (key, ...rest) => {
      if (isDown) throw new Error("We encountered an internal error. Please try again. (10001)");
      if (Date.now() - (lastWrites.get(key) ?? 0) < 1000) {
        throw new Error("Reduce your concurrent request rate for the same object. (10058)");
      }
      lastWrites.set(key, Date.now());
      return bucket[name](key, ...rest);
    };
  };
  return new Proxy(bucket, { get });
}

// Can pass the guest off as an earlier release's.
function aged(port) {
  return {
    async fetch(request) {
      const response = await port.fetch(request);
      if (!hasOlderGuest || !request.url.endsWith("/setup")) return response;
      return Response.json({ ...(await response.json()), version: 1 });
    },
  };
}

export const Sandbox = new Proxy(RealSandbox, {
  construct(Class, [state, env]) {
    const getTcpPort = state.container.getTcpPort.bind(state.container);
    Object.defineProperty(state.container, "getTcpPort", { value: (port) => aged(getTcpPort(port)) });
    return new Class(state, { ...env, FILES: strict(env.FILES) });
  },
});

async function operate(query, bucket) {
  if (query.has("down")) isDown = query.get("down") === "true";
  if (query.has("older")) hasOlderGuest = query.get("older") === "true";
  if (query.has("damage")) {
    const key = query.get("damage");
    const customMetadata = (await bucket.head(key))?.customMetadata ?? { label: '{"format":1,"name":""}' };
    await bucket.put(key, "damaged".repeat(200), { customMetadata });
  }
  if (query.has("twice")) await Promise.all([1, 2].map(() => strict(bucket).put("twice", "")));
  const { objects } = await bucket.list({ prefix: query.get("prefix") ?? "" });
  return Response.json(objects.map(({ key, size }) => [key, size]));
}

export default {
  fetch(request, env, context) {
    const { pathname, searchParams } = new URL(request.url);
    if (pathname !== "/bucket") return new Real(context, env).fetch(request);
    return operate(searchParams, env.FILES).catch((error) => new Response(error.message, { status: 429 }));
  },
};
