// The floor for a Worker: it hands each request to one container's guest, and does nothing else.

const pause = () => new Promise((resolve) => setTimeout(resolve, 50));

export default {
  fetch: (request, env) =>
    new URL(request.url).pathname === "/health" ? new Response() : env.SANDBOX.getByName("one").fetch(request),
};

export class Sandbox {
  constructor({ container }, env) {
    this.container = container;
    this.token = `Bearer ${env.BRIDGE_SECRET}`;
  }

  async fetch(request) {
    await (this.started ??= this.start());
    return this.container.getTcpPort(8080).fetch(request);
  }

  async start() {
    const { container, token } = this;
    container.start({ image: container.images.runtime, enableInternet: false, env: { SANDBRIDGE_GUEST_TOKEN: token } });
    const probe = () => container.getTcpPort(8080).fetch("http://guest/");
    const untilItAnswers = () => probe().catch(() => pause().then(untilItAnswers));
    await untilItAnswers();
  }
}

// wrangler.toml declares this class too.
export { Sandbox as Fleet };
