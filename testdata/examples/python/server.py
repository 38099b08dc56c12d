"""A server that counts visits in a file in its home."""

import os
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path != "/visit":
            return self.send_error(404)
        with (Path.home() / ".visits").open("ab") as visits:
            visits.write(b".")
            count = visits.tell()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"%d" % count)


server = HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler)
print("listening on", server.server_port)
server.serve_forever()
