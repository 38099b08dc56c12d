"""Puts questions to the judge."""

import sys
from errno import EACCES

# These are imported by name before they are hooked, and before a test can mock them.
from posix import (
    O_NONBLOCK,
    O_RDONLY,
    O_WRONLY,
    close,
    environ,
    fstat,
    getpid,
    getppid,
    mkdir,
    open,
    read,
    register_at_fork,
    strerror,
    write,
)

__tracebackhide__ = True

ADDRESS = __file__.rsplit("/", 4)[0] + "/hook"
ENCODING = sys.getfilesystemencoding()

# A question takes a connection for itself. A lock would not do, as a signal handler or a finalizer may ask while its
# thread waits for an answer.
idle = []
# The answer to hello.
greeting = {}


def to_bytes(value):
    return value if isinstance(value, bytes) else str(value).encode(ENCODING, "surrogateescape")


def to_text(value):
    return value.decode(ENCODING, "surrogateescape")


def encode(fields):
    """A list repeats its key, and None and False are left out."""
    parts = []
    for key, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if value is not None and value is not False:
                text = b"1" if value is True else to_bytes(value)
                text = text.replace(b"%", b"%25").replace(b"&", b"%26").replace(b"+", b"%2B").replace(b"\n", b"%0A")
                parts.append(key.encode() + b"=" + text)
    return b"&".join(parts) + b"\n"


def decode(line):
    fields = {}
    for field in filter(None, line[:-1].split(b"&")):
        key, _, text = field.partition(b"=")
        first, *escapes = text.replace(b"+", b" ").split(b"%")
        value = first + b"".join(bytes([int(part[:2], 16)]) + part[2:] for part in escapes)
        fields.setdefault(key.decode(), []).append(to_text(value))
    return fields


def identity(fd):
    try:
        return fstat(fd)[1:3]
    except OSError:
        return None


def use_fifo(name, flags, use):
    fd = open(ADDRESS + name, flags)
    try:
        return use(fd)
    finally:
        close(fd)


class Connection:
    def __init__(self):
        use_fifo("/knock", O_WRONLY | O_NONBLOCK, lambda fd: write(fd, b"."))
        ticket = use_fifo("/tickets", O_RDONLY, lambda fd: read(fd, 8)).decode()
        self.questions = open(f"{ADDRESS}/{ticket}.ask", O_WRONLY)
        self.answers = open(f"{ADDRESS}/{ticket}.answer", O_RDONLY)
        self.identities = {fd: identity(fd) for fd in (self.questions, self.answers)}
        args = list(getattr(sys, "orig_argv", []))
        hello = dict(op="hello", pid=getpid(), parent=getppid(), exe=sys.executable, arg=args, preloaded=True)
        greeting.update(self.exchange(encode(hello)))

    def own_descriptors(self):
        """A program may have closed them all, as a daemon does, and used their numbers again."""
        return [fd for fd, known in self.identities.items() if identity(fd) == known]

    def close(self):
        for fd in self.own_descriptors():
            close(fd)

    def exchange(self, message):
        while True:
            while message:
                message = message[write(self.questions, message) :]
            line = b""
            while not line.endswith(b"\n"):
                part = read(self.answers, 4096)
                if not part:
                    raise EOFError
                line += part
            if not line.startswith(b"who="):
                return decode(line)
            message = encode(caller())


def take_connection():
    while True:
        try:
            connection = idle.pop()
        except IndexError:
            return Connection()
        if len(connection.own_descriptors()) == 2:
            return connection
        connection.close()


def forget_connections():
    while idle:
        idle.pop().close()


def start():
    idle.append(Connection())
    register_at_fork(after_in_child=forget_connections)


def ask(**question):
    """Returns the answer, whose values are lists."""
    message, connection = encode(question), None
    try:
        connection = take_connection()
        answer = connection.exchange(message)
    except BaseException as error:
        if connection:
            connection.close()
        # A signal handler may raise anything, such as a TimeoutError, which then has no number.
        if not isinstance(error, EOFError) and getattr(error, "errno", None) is None:
            raise
        try:
            mkdir(ADDRESS + "/lost")
        except OSError:
            pass  # another call has made it, or the run is over
        return {"errno": [EACCES]}
    idle.append(connection)
    return answer


def check(answer, name=None, second_name=None):
    """Raises the error with which a refused call must fail."""
    for number in map(int, answer.get("errno", ())):
        names = () if name is None else (name, None, second_name)
        raise OSError(number, strerror(number), *names)
    return answer


def caller():
    """Names the running test, and the innermost line of the project's own code."""
    test = to_text(environ.get(b"PYTEST_CURRENT_TEST", b"")).rsplit(" (", 1)[0]
    suite = greeting["suite"][0]
    sources = tuple(source + "/" for source in [suite, *greeting.get("source", ())])
    frame = sys._getframe()
    while frame:
        file = frame.f_code.co_filename
        if file.startswith(sources) and "/site-packages/" not in file and not file.startswith(sys.prefix + "/bin/"):
            return dict(test=test, file=file, line=frame.f_lineno)
        frame = frame.f_back
    if not test or [test] == greeting.get("origin"):
        return {}  # the judge knows the line that started this process
    return dict(test=test, file=suite + "/" + test.partition("::")[0])
