"""Asks about files."""

import posix
import sys
from posix import O_CREAT, O_RDONLY, O_WRONLY, fspath, getcwdb, readlink, stat

from . import judge, opener, replace

__tracebackhide__ = True


def path_of(fd):
    """Returns None if the descriptor is no file."""
    if sys.platform == "darwin":
        import fcntl

        get_path = 50  # F_GETPATH
        return fcntl.fcntl(fd, get_path, bytes(1024)).partition(b"\0")[0]
    path = readlink(b"/proc/self/fd/%d" % fd)
    return path if path.startswith(b"/") and stat(fd).st_nlink > 0 else None


def absolute(path, dir_fd=None):
    """Returns None for what can name no file. The real call then fails by itself."""
    try:
        if isinstance(path, int):
            return path_of(path)
        name = judge.to_bytes(fspath(path))
        if not name or b"\0" in name:
            return None
        if name.startswith(b"/"):
            return name
        # Audit events give a negative number for the working directory.
        return (getcwdb() if dir_fd is None or dir_fd < 0 else path_of(dir_fd)) + b"/" + name
    except (OSError, TypeError, ValueError, OverflowError):
        return None


def is_directory(path):
    try:
        return stat(path).st_mode & 0o170000 == 0o040000
    except OSError:
        return False


def ask(use, path, dir_fd=None, follow=True, flags=None):
    if isinstance(path, int) and use != "alter":
        return  # its open has been judged
    whole = absolute(path, dir_fd)
    if whole:
        answer = judge.ask(op="file", use=use, path=whole, nofollow=not follow, flags=flags)
        judge.check(answer, path if isinstance(path, int) else fspath(path))


def ask_pair(uses, old, new, old_dir_fd, new_dir_fd):
    paths = [absolute(old, old_dir_fd), absolute(new, new_dir_fd)]
    if all(paths):
        judge.check(judge.ask(op="file", use=uses, path=paths), old, new)


def before_open(path=None, flags=None, *_, dir_fd=None, **__):
    if isinstance(flags, int):
        ask("open", path, dir_fd, flags=int(flags) & 0xFFFFFFFF)


def on_open(path, mode, flags):
    whole = None if mode is None or isinstance(path, int) else absolute(path)  # os.open has no mode, and has asked
    if not whole:
        return
    # An opener may start from another directory, or make a file in this one as tempfile's does. Its own os.open asks.
    caller = sys._getframe(1).f_back
    if caller and opener.is_certain(caller) and (is_directory(whole) or whole != judge.to_bytes(fspath(path))):
        return
    before_open(path, flags or (O_WRONLY | O_CREAT if "w" in mode or "a" in mode else 0))


def on_list(path):
    ask("open", "." if path is None else path, flags=O_RDONLY)


def on_mkdir(path, _, dir_fd):
    if path != judge.ADDRESS + "/lost":
        ask("makeDir", path, dir_fd)


def on_dlopen(name):
    if isinstance(name, str) and "/" in name:
        ask("open", name, flags=O_RDONLY)


EVENTS = {
    "open": on_open,
    "os.listdir": on_list,
    "os.scandir": on_list,
    "os.mkdir": on_mkdir,
    "os.chdir": lambda path: ask("look", path),
    "os.truncate": lambda path, _: ask("rewrite", path),
    "os.remove": lambda path, dir_fd: ask("remove", path, dir_fd),
    "os.rmdir": lambda path, dir_fd: ask("remove", path, dir_fd),
    "os.rename": lambda *args: ask_pair(["remove", "replace"], *args),
    "os.link": lambda *args: ask_pair(["share", "create"], *args),
    "os.symlink": lambda _, path, dir_fd: ask("create", path, dir_fd),
    "ctypes.dlopen": on_dlopen,
}

# Each row is a use, whether it follows a link, and functions that have no event or whose event does not say that.
FUNCTIONS = [
    ("look", True, "stat access statvfs pathconf getxattr listxattr"),
    ("look", False, "lstat readlink"),
    ("alter", True, "chmod chown utime fchmod fchown setxattr removexattr chflags"),
    ("alter", False, "lchown lchmod lchflags"),
    ("create", False, "mkfifo mknod"),
]
ONLY_ON_SOME_SYSTEMS = "getxattr listxattr setxattr removexattr chflags lchmod lchflags mknod".split()


def checker(use, follows):
    def check(path=None, *_, fd=None, dir_fd=None, follow_symlinks=True, **__):
        ask(use, path if fd is None else fd, dir_fd, follows and follow_symlinks)

    return check


def access(real, /, *args, **keywords):
    try:
        checker("look", True)(*args, **keywords)
    except OSError:
        return False
    return real(*args, **keywords)


def install():
    replace.before(posix, "open", before_open)
    for use, follows, names in FUNCTIONS:
        for name in names.split():
            if name == "access":
                replace.around(posix, name, access)
            elif name not in ONLY_ON_SOME_SYSTEMS or hasattr(posix, name):
                replace.before(posix, name, checker(use, follows))
