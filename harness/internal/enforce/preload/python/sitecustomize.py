# Python imports this module as it starts, because its directory is first in PYTHONPATH.
# The syntax is also that of Python 2, so that a version that cannot be hooked says so.
import posix
import sys
from posix import open as open_unasked

DIRECTORY = __file__.rpartition("/")[0]


def hook_or_exit():
    """Python would print an error of this module, and go on unguarded."""
    try:
        if sys.version_info < (3, 8, 2):
            raise AttributeError("sys.addaudithook, with the events of module os, is missing")
        import scratchkit_asker

        scratchkit_asker.install()
    except Exception as error:
        reason = "Python %d.%d cannot be hooked: %s" % (sys.version_info[0], sys.version_info[1], error)
        sys.stderr.write(reason + "\n")
        try:
            report = open_unasked(DIRECTORY + "/../../hook/unhooked", posix.O_WRONLY | posix.O_CREAT, 0o600)
            posix.write(report, reason.encode())
        finally:
            posix._exit(126)
    sys.path.remove(DIRECTORY)
    # Tools such as pyfakefs replace the file functions of every module that they find.
    for name in list(sys.modules):
        if name.startswith("scratchkit_asker"):
            del sys.modules[name]


def restore_variables():
    """Takes this directory out of PYTHONPATH, if the process that started this one did not put it there."""
    if b"SCRATCHKIT_ADDED_PYTHONPATH" not in posix.environ:
        return
    import os

    del os.environ["SCRATCHKIT_ADDED_PYTHONPATH"]
    entries = [entry for entry in os.environ.pop("PYTHONPATH", DIRECTORY).split(":") if entry != DIRECTORY]
    if entries:
        os.environ["PYTHONPATH"] = ":".join(entries)


def import_shadowed_module():
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


hook_or_exit()
restore_variables()
if __name__ == "sitecustomize":
    import_shadowed_module()
