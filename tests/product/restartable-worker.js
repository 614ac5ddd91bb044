// The real Worker, except that a signal to one call id resets its sandbox's object, as a deploy does.

import { Sandbox as RealSandbox } from "./real/index.js";

export { Fleet, default } from "./real/index.js";

const RESTART = "00000000-0000-4000-8000-000000000000";

export class Sandbox {
  constructor(state, env) {
    this.state = state;
    this.real = new RealSandbox(state, env);
  }

  async fetch(request) {
    const order = await request.text();
    if (order.includes(RESTART)) this.state.abort("restarted by a test");
    return this.real.fetch(new Request(request.url, { method: "POST", body: order }));
  }

  alarm() {
    return this.real.alarm();
  }
}
