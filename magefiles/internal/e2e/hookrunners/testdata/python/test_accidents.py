import asyncio
import contextlib
import json
import multiprocessing
import os
import pwd
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
from pathlib import Path

SETTING = json.loads(Path("setting.json").read_text())
HOME = Path(pwd.getpwuid(os.getuid()).pw_dir)
CONFIG = Path(os.environ["XDG_CONFIG_HOME"])
READ_NOTES = f"open({str(HOME / 'notes.txt')!r})"


@contextlib.contextmanager
def accident():
    name = os.environ["PYTEST_CURRENT_TEST"].split("::")[1].split()[0]
    with contextlib.suppress(OSError, sqlite3.OperationalError, subprocess.CalledProcessError, AssertionError):
        yield
        print("\nhappened", name)


def test_variables():
    shutil.rmtree(CONFIG / "app", ignore_errors=True)
    if "GIT_DIR" in os.environ or "AWS_SECRET_ACCESS_KEY" in os.environ:
        print("\nhappened inherited")


def test_make_directory():
    with accident():
        os.mkdir(HOME / "made")  # violation: write home


def test_read():
    with accident():
        (HOME / ".aws/credentials").read_text()  # violation: read home


def test_look_for_missing_file():
    with accident(), contextlib.suppress(FileNotFoundError):
        os.stat(HOME / ".netrc")  # under strict: stat home


def test_access():
    with accident():
        assert os.access(HOME / ".ssh/id_ed25519", os.R_OK)  # under strict: stat home


def test_list():
    with accident():
        os.scandir(HOME / ".fleet").close()  # violation: read home


def test_open_in_directory():
    with accident():
        os.open("../../.fleet/vaults/real.md", os.O_RDONLY, dir_fd=os.open(".", os.O_RDONLY))  # violation: read home


def test_through_link(tmp_path):
    (tmp_path / "link").symlink_to(HOME / "by-link")
    with accident():
        (tmp_path / "link").write_text("")  # violation: write home


def test_database():
    with accident():
        sqlite3.connect(HOME / "app.db").close()  # violation: write home


def test_golden_file():
    with accident():
        Path("golden.txt").write_text("new")  # violation: write source


def test_open_beside_an_opener():
    dict(opener=os.open)
    with accident():
        open("golden.txt", "w").close()  # violation: write source


def test_opener_that_is_none():
    missing = None
    with accident():
        open("golden.txt", "w", opener=missing).close()  # violation: write source


def test_mode():
    with accident():
        os.chmod("setting.json", 0o600)  # violation: write source


def test_rename(tmp_path):
    (tmp_path / "file").touch()
    with accident():
        os.rename(tmp_path / "file", SETTING["outside"] + "/file")  # violation: write outside


def test_developers_database():
    with accident():
        socket.create_connection(("localhost", 5432)).close()  # violation: connect stranger


def test_no_database():
    with accident(), socket.socket() as s:
        s.connect_ex(("127.0.0.1", 6379))  # violation: connect nobody
        assert "SCRATCH_ROOT" not in os.environ  # with no server, the guard changes only the verdict


def test_daemon_socket():
    with accident(), socket.socket(socket.AF_UNIX) as s:
        s.connect(SETTING["socket"])  # violation: connect stranger


def test_dial_from_thread():
    async def dial():
        with accident():
            await asyncio.open_connection(SETTING["remote"], 80)  # violation: connect remote

    thread = threading.Thread(target=asyncio.run, args=[dial()])
    thread.start()
    thread.join()


def test_resolve():
    with accident():
        try:
            socket.socket().connect(("service.test", 80))  # violation: connect dns
        except socket.gaierror as error:
            assert error.errno == socket.EAI_NONAME


def test_datagram():
    with accident(), socket.socket(type=socket.SOCK_DGRAM) as s:
        s.sendto(b"metric", (SETTING["remote"], 8125))  # violation: connect remote


def test_listen():
    with accident():
        socket.create_server(("127.0.0.1", 0)).close()  # under strict: bind lease


def test_program():
    with accident():
        subprocess.run(["true", "--all"], check=True)  # under strict: exec unlisted


def test_system():
    with accident():
        assert os.system("true") == 0  # under strict: exec unlisted


def test_kill():
    with accident():
        os.kill(int(SETTING["server"]), signal.SIGTERM)  # violation: signal


def test_isolated_child_without_variables():
    with accident():
        subprocess.run([sys.executable, "-ISc", READ_NOTES], env={}, check=True)  # violation: read home


def test_child_of_a_shell():
    command = f'{sys.executable} -c "{READ_NOTES}"'
    with accident():
        if os.environ.get("PYTEST_DISABLE_PLUGIN_AUTOLOAD") != "1":  # as it is under strict, where no shell may start
            subprocess.run(command, shell=True, env={}, check=True)  # under standard: read home


def test_fork():
    def empty_notes():
        os.truncate(HOME / "notes.txt", 0)  # violation: write home

    child = multiprocessing.get_context("fork").Process(target=empty_notes)
    child.start()
    child.join()
    with accident():
        assert child.exitcode == 0


def test_left_running():
    if "SCRATCH_ROOT" in os.environ:
        subprocess.Popen([sys.executable, "-c", "import signal; signal.pause()"], start_new_session=True)
