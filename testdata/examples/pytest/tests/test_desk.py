from http.server import HTTPServer
from pathlib import Path
from threading import Thread
from urllib.request import urlopen

import desk


# Only this test has a lease.
def test_approve_flow():
    with HTTPServer(("127.0.0.1", 0), desk.Handler) as server:
        Thread(target=server.handle_request, daemon=True).start()
        with urlopen(f"http://localhost:{server.server_port}/leave") as reply:
            assert reply.read() == b"approved leave"


# Under the guard, the home is a scratch folder.
def test_approval_is_logged():
    desk.approve("travel")
    assert (Path.home() / "approvals.log").read_text().endswith("travel\n")
