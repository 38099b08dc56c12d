"""Replaces built-in functions with ones that look the same."""

import sys

__tracebackhide__ = True

DIRECTORY = __file__.rpartition("/")[0]


class Replacement:
    """Unlike a function written in Python, and like a built-in one, this does not become a method in a class."""

    def __init__(self, real, call):
        self.__wrapped__, self._call = real, call
        for name in ("__name__", "__qualname__", "__module__", "__doc__"):
            setattr(self, name, getattr(real, name))

    def __call__(self, /, *args, **keywords):
        try:
            return self._call(self.__wrapped__, *args, **keywords)
        except BaseException as error:
            frames = error.__traceback__
            while frames and frames.tb_frame.f_code.co_filename.startswith(DIRECTORY):
                frames = frames.tb_next
            error.__traceback__ = frames
            raise

    def __reduce__(self):
        return self.__qualname__

    def __repr__(self):
        return repr(self.__wrapped__)


def around(module, name, call):
    """Sends a function's calls to call, which gets the real function first. It fails if there is no such function."""
    real = getattr(module, name)
    replacement = Replacement(real, call)
    # These modules copy such functions, and may have been imported already.
    holders = ["os", "socket", "subprocess", "signal", "sqlite3", "sqlite3.dbapi2"]
    for holder in [module, *filter(None, map(sys.modules.get, holders))]:
        for key, value in list(vars(holder).items()):
            if value is real:
                setattr(holder, key, replacement)
            elif key.startswith("supports_") and isinstance(value, set) and real in value:
                value.add(replacement)


def before(module, name, check):
    """Calls check first. It must take any arguments, so that the real function reports the bad ones."""

    def call(real, /, *args, **keywords):
        check(*args, **keywords)
        return real(*args, **keywords)

    around(module, name, call)
