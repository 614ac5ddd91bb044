// Stands in for Cloudflare's network sidecar where that cannot be pulled. It shares a container's
// network and relays workerd's connections into it. Unlike the real one, it blocks no egress.

import { createServer } from "node:http";
import { connect } from "node:net";

const INGRESS_PORT = 39001;

// workerd's plain requests configure egress.
const server = createServer((request, response) => request.resume().on("end", () => response.end()));

server.on("connect", (request, workerd, head) => {
  const port = Number(String(request.headers["x-dst-addr"]).split(":").at(-1));
  const container = connect({ host: "127.0.0.1", port, noDelay: true, allowHalfOpen: true });
  const refuse = () => workerd.end("HTTP/1.1 400 Bad Request\r\ncontent-length: 0\r\n\r\n");
  workerd.on("error", () => container.destroy());
  container.once("error", refuse).once("connect", () => {
    container.off("error", refuse).on("error", () => workerd.destroy());
    workerd.write("HTTP/1.1 200 OK\r\n\r\n");
    container.write(head);
    workerd.pipe(container).pipe(workerd);
  });
});

server.listen(INGRESS_PORT);
// As process 1, it would otherwise ignore the signal.
process.on("SIGTERM", () => process.exit());
