"""Asks about SQLite's files, which C opens."""

import sys
from posix import O_CREAT, O_RDONLY, O_RDWR, fspath, stat

from . import files, judge, replace

__tracebackhide__ = True

URI_POSITION = 6  # among the arguments of connect that follow the database


def on_connect(database):
    name, flags, query = judge.to_bytes(fspath(database)), O_RDWR | O_CREAT, ""
    if name.startswith(b"file:"):
        from urllib.parse import parse_qs, unquote, urlsplit

        uri = urlsplit(judge.to_text(name))
        name, query = judge.to_bytes(unquote(uri.path)), uri.query
        flags = {"ro": O_RDONLY, "rw": O_RDWR, "memory": None}.get(parse_qs(query).get("mode", [""])[0], flags)
    try:
        if flags is not None and name != b":memory:":
            files.ask("open", name, flags=flags)
    except OSError:
        error = sys.modules["_sqlite3"].OperationalError("unable to open database file")
        if flags != O_RDONLY:
            error.read_only_uri = read_only_uri(name, query)
        raise error from None


def read_only_uri(name, query):
    """Returns None if there is no file to read."""
    from urllib.parse import quote

    try:
        stat(name)
    except OSError:
        return None
    options = [option for option in query.split("&") if option and not option.startswith("mode=")]
    return "file://" + quote(files.absolute(name)) + "?" + "&".join([*options, "mode=ro"])


def connect(real, /, *args, **keywords):
    """Opens a database read-only if it may not be written, as SQLite does when the kernel refuses it."""
    try:
        return real(*args, **keywords)
    except Exception as error:
        uri = vars(error).pop("read_only_uri", None)
        if not uri:
            raise
    keywords.pop("database", None)
    others = list(args[1:])
    if len(others) > URI_POSITION:
        others[URI_POSITION] = True
    else:
        keywords["uri"] = True
    return real(uri, *others, **keywords)


def install():
    module = sys.modules.get("_sqlite3")
    if module and not isinstance(module.connect, replace.Replacement):
        replace.around(module, "connect", connect)


def on_import(name, *_):
    """Replaces connect just before sqlite3 copies it, so that other programs need not load SQLite."""
    if name == "sqlite3.dbapi2":
        try:
            __import__("_sqlite3")
        except ImportError:
            return  # the real import reports it
        install()


EVENTS = {"sqlite3.connect": on_connect, "import": on_import}
