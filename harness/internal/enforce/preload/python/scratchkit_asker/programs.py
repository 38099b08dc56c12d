"""Asks about programs and signals."""

import _posixsubprocess
import _signal
import posix
from itertools import count
from posix import X_OK, access, close, environ, execve, fspath, getpid, read
from posix import open as open_unasked

from . import files, judge, replace

__tracebackhide__ = True

launches = count(1)


def to_bytes(word):
    return judge.to_bytes(fspath(word))


def entries(variables):
    return [to_bytes(name) + b"=" + to_bytes(value) for name, value in variables.items()]


def mapping(env):
    return dict(entry.split(b"=", 1) for entry in env)


class Launch:
    """The start of a program. It raises an error if the judge refuses.

    args and env are None, unless the judge has changed them so that the program is hooked too.
    """

    def __init__(self, candidates, args, env, directory=None, fds=(), replaces=False):
        self.args = self.env = self.id = None
        if directory is not None:
            files.ask("look", directory)
        directory = files.absolute("." if directory is None else directory) or b"/"
        paths = [path if path.startswith(b"/") else directory + b"/" + path for path in map(to_bytes, candidates)]
        runnable = [path for path in paths if access(path, X_OK) and not files.is_directory(path)]
        if not runnable and len(paths) != 1:
            return  # the search along PATH fails by itself
        path, name = (runnable or paths)[0], args[0] if args else None
        args = [to_bytes(arg) for arg in args]
        env = entries(environ) if env is None else list(env)
        self.id = next(launches)
        answer = judge.ask(
            op="exec", id=self.id, path=path, dir=directory, arg=args, env=env, fd=list(fds), replace=replaces
        )
        judge.check(answer, name)
        self.args, self.env = (list(map(to_bytes, answer.get(key, ()))) or None for key in ("arg", "env"))

    def run(self, start):
        """start returns the id of the child."""
        pid = 0
        try:
            pid = start()
            return pid
        finally:
            if self.id:
                judge.ask(op="started", id=self.id, pid=pid)


def fork_exec(real, args, candidates, closes_fds, kept_fds, directory, env, *rest):
    error_pipe = rest[7]  # it is among the kept descriptors, but closes as the program starts
    fds = [fd for fd in kept_fds if fd > 2 and fd != error_pipe]
    launch = Launch(candidates, args or (), env, directory, fds)
    args, env = launch.args or args, launch.env or env
    return launch.run(lambda: real(args, candidates, closes_fds, kept_fds, directory, env, *rest))


def posix_spawn(real, path, args, env, /, **options):
    candidates = [to_bytes(path)]
    if real.__name__ == "posix_spawnp" and b"/" not in candidates[0]:
        directories = environ.get(b"PATH", b"/bin:/usr/bin").split(b":")
        candidates = [(directory or b".") + b"/" + candidates[0] for directory in directories]
    if options.get("file_actions"):
        options["file_actions"] = list(options["file_actions"])
        for action in options["file_actions"]:
            if action[0] == posix.POSIX_SPAWN_OPEN:
                files.before_open(*action[2:4])
    launch = Launch(candidates, args, None if env is None else entries(env))
    return launch.run(lambda: real(path, launch.args or args, mapping(launch.env) if launch.env else env, **options))


def execute(real, path, argv, env=None):
    program = files.absolute(path) or b""
    launch = Launch([program], argv, None if env is None else entries(env), replaces=True)
    if launch.args or launch.env:
        return execve(path, launch.args or argv, mapping(launch.env) if launch.env else environ if env is None else env)
    return real(path, argv) if env is None else real(path, argv, env)


def system(real, command):
    try:
        launch = Launch(["/bin/sh"], ["sh", "-c", command], None)
    except OSError:
        return 127 << 8  # the status for a shell that cannot start
    added = {name: value for name, value in mapping(launch.env or ()).items() if environ.get(name) != value}
    try:
        for name, value in added.items():
            posix.putenv(name, value)
        return real(command)
    finally:
        for name in added:
            posix.putenv(name, environ[name]) if name in environ else posix.unsetenv(name)
        launch.run(lambda: 0)


def on_kill(pid, signal):
    if signal != 0 and pid != getpid():
        judge.check(judge.ask(op="signal", pid=pid))


def before_pidfd_signal(fd=None, signal=0, *_, **__):
    try:
        info = open_unasked(f"/proc/self/fdinfo/{fd}", posix.O_RDONLY)
    except OSError:
        return
    lines = read(info, 4096).splitlines()
    close(info)
    for pid in (int(line.split()[1]) for line in lines if line.startswith(b"Pid:")):
        if pid > 0:
            on_kill(pid, signal)


EVENTS = {"os.kill": on_kill, "os.killpg": lambda group, signal: on_kill(-group, signal)}


def install():
    # Their events cannot say which process was started, nor change its variables.
    replace.around(_posixsubprocess, "fork_exec", fork_exec)
    for name, call in [("execv", execute), ("execve", execute), ("system", system), ("posix_spawn", posix_spawn)]:
        replace.around(posix, name, call)
    replace.around(posix, "posix_spawnp", posix_spawn)
    if hasattr(_signal, "pidfd_send_signal"):
        replace.before(_signal, "pidfd_send_signal", before_pidfd_signal)
