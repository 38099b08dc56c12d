"""Approves requests, and keeps a log of them in the user's home."""

from http.server import BaseHTTPRequestHandler
from pathlib import Path


def approve(name):
    with (Path.home() / "approvals.log").open("a", encoding="utf-8") as log:
        print(name, file=log)
    return f"approved {name}"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(approve(self.path.lstrip("/")).encode())
