"""A company's way to a registry on loopback: `tls PORT CERTIFICATE CLIENTS` in front of it, or `proxy PORT`."""

import http.client
import http.server
import ssl
import sys

kind, port, *files = sys.argv[1:]


class Forward(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if kind == "proxy" and self.headers["proxy-authorization"] != "Basic bWU6cHJveHk=":
            return self.send_error(407)
        registry = http.client.HTTPConnection("127.0.0.1", int(port))
        path = self.path.removeprefix("http://registry.test")
        scheme = "https" if kind == "tls" else "http"
        registry.request(self.command, path, headers={**self.headers, "x-forwarded-proto": scheme})
        answer = registry.getresponse()
        self.send_response_only(answer.status)
        for header in answer.getheaders():
            self.send_header(*header)
        self.end_headers()
        return self.wfile.write(answer.read())

    do_HEAD = do_GET


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Forward)
if kind == "tls":
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(files[0])
    context.load_verify_locations(files[1])
    context.verify_mode = ssl.CERT_REQUIRED
    server.socket = context.wrap_socket(server.socket, server_side=True)
print("listening on", server.server_port, file=sys.stderr, flush=True)
server.serve_forever()
