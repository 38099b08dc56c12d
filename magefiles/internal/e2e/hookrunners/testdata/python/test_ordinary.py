"""Prints the result of each call, which must be the same with the hook as without it."""

import asyncio
import os
import pickle
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

FILES = """
os.makedirs("a/b")
os.mkdir("a")
os.mkdir("no/such")
Path("a/f").write_text("x")
open("a/f", "x")
open("a")
open("a\\0")
open("/no/such/file", "w")
os.stat("a/f").st_size
os.stat(path="missing")
os.stat(None)
os.stat()
os.stat(b"a/\\xff")
os.lstat(Path("missing"))
os.access("a/f", os.R_OK)
os.symlink("f", "a/l") or os.readlink("a/l")
os.link("a/f", "a/h") or os.stat("a/h").st_nlink
os.rename("missing", "a/g")
os.chmod("a/f", 0o600) or oct(os.stat("a/f").st_mode)
os.utime("a/l", (1, 2), follow_symlinks=False) or os.lstat("a/l").st_mtime
sorted(os.listdir(shutil.copytree("a", "c & d+%;", symlinks=True)))
shutil.rmtree("c & d+%;") or shutil.rmtree.avoids_symlink_attacks
os.stat in os.supports_dir_fd, os.chmod in os.supports_fd
pickle.loads(pickle.dumps(os.stat)) is os.stat, repr(os.stat)
type("Holder", (), {"stat": os.stat})().stat("a/f").st_size
open("f", opener=lambda name, flags: os.open(name, flags, dir_fd=os.open("a", os.O_RDONLY))).read()
open(os.path.relpath(__file__), opener=lambda *_: os.open("a/f", os.O_RDWR), mode="w").close()
tempfile.NamedTemporaryFile(dir=CHECKOUT).close()
tempfile.TemporaryDirectory(dir=CHECKOUT).cleanup()
sqlite3.connect(":memory:").execute("select 1").fetchall(), sqlite3.connect("file:a/db", uri=True).close()
sqlite3.connect("/no/such/db")
"""

PROGRAMS = """
run(["no-such-program"])
run(["/no/such/program"])
run(["true"], cwd="/no/such")
run(["env"], env={"A": "1"})
run("exit 3", shell=True)
os.system("exit 4")
os.waitpid(os.posix_spawnp("sh", ["sh", "-c", "exit 5"], os.environ), 0)[1]
python("-c", "import os; print(sorted(os.environ))", env={"PYTHONPATH": "x", "LANG": "C.UTF-8"})
python("-c", "import sitecustomize; print(sitecustomize.__file__)")
python("-Ic", SHOW, "a")
python("-E", "-W", "ignore", "-c" + SHOW)
python("-S", "-", "a", input=SHOW)
python("-E", "show.py", "a")
python("-E", "-m", "show", "a")
python("-I", "-c", "raise SystemExit(7)")
python("-I", "-c", "1 / 0")
python("-c", "import os; os.closerange(3, 99); os.stat('.'); os.execl('/bin/echo', 'echo', 'replaced')")
in_pool("fork"), in_pool("spawn")
stat_under_signals()
"""

SOCKETS = """
asyncio.run(echo())
datagram()
socket.getaddrinfo("localhost", 80, socket.AF_INET, socket.SOCK_STREAM)
socket.getaddrinfo("service.test", 80, flags=socket.AI_NUMERICHOST)
socket.socket().connect(("127.0.0.1", 70000))
socket.socket().connect("127.0.0.1")
socket.socket().connect_ex(("127.0.0.1", 1))
socket.socket(socket.AF_UNIX).bind("own.sock")
isinstance(socket.socketpair()[0], socket.SocketType)
"""

CHECKOUT = os.getcwd()
SHOW = "import sys; print(sys.argv, sys.flags.isolated, sys.flags.no_site, __name__, sys.path[0])"


def run(args, **options):
    done = subprocess.run(args, capture_output=True, text=True, **options)
    return done.returncode, done.stdout.replace(os.getcwd(), "."), done.stderr


def python(*args, **options):
    Path("show.py").write_text(SHOW)
    return run([sys.executable, *args], **options)


def in_pool(method):
    with ProcessPoolExecutor(1, get_context(method)) as pool:
        return pool.submit(os.path.isdir, "/usr").result()


def stat_under_signals():
    """A handler uses files while its own thread, and another, wait for the judge."""
    answers = set()

    def look():
        for _ in range(100):
            answers.add(os.path.exists("/usr"))
            os.kill(os.getpid(), signal.SIGUSR1)

    signal.signal(signal.SIGUSR1, lambda *_: answers.add(not os.path.exists("/no/such")))
    other = threading.Thread(target=look)
    other.start()
    while other.is_alive():
        answers.add(os.path.exists("/etc"))
    return answers


async def echo():
    async def answer(_, writer):
        writer.write(b"hello")
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1") as server:
        reader, writer = await asyncio.open_connection("localhost", server.sockets[0].getsockname()[1])
        text = await reader.read()
        writer.close()
        return text


def datagram():
    with socket.socket(type=socket.SOCK_DGRAM) as server, socket.socket(type=socket.SOCK_DGRAM) as client:
        server.bind(("127.0.0.1", 0))
        client.sendto(b"ping", server.getsockname())
        server.sendmsg([b"pong"], [], 0, server.recvfrom(9)[1])
        return client.recv(9)


def test_calls(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for call in filter(None, (FILES + PROGRAMS + SOCKETS).split("\n")):
        try:
            result = eval(call)
        except Exception as error:
            result = type(error).__name__, str(error)
        print("\nresult", call, "gives", repr(result))
