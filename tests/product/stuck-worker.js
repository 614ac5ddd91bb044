// The real Worker, except that its first sandbox's object can never reach a container, as happens on Cloudflare.

import { Sandbox as RealSandbox } from "./real/index.js";

export { Fleet, default } from "./real/index.js";

const container = {
  running: false,
  images: {},
  start: () => void (container.running = true),
  destroy: async () => void (container.running = false),
  monitor: () => new Promise(() => {}),
  getTcpPort: () => ({
    fetch: () => Promise.reject(new Error("The container connection is temporarily unavailable, try again shortly")),
  }),
};

let stuck;

export const Sandbox = new Proxy(RealSandbox, {
  construct(Real, [state, env]) {
    stuck ??= String(state.id);
    if (stuck === String(state.id)) Object.defineProperty(state, "container", { value: container });
    return new Real(state, env);
  },
});
