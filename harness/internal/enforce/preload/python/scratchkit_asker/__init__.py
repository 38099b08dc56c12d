"""The asker of guard level hook for Python. scratchkit's package hook describes the protocol.

An audit hook sees most calls, however their function was imported. A function is replaced only if it has no event,
or if its event lacks an argument or comes too late.
"""

import posix
import sys

from . import databases, files, judge, programs, sockets

__tracebackhide__ = True


def install():
    handlers = {**files.EVENTS, **databases.EVENTS, **programs.EVENTS}

    def audit(event, args):
        if event in handlers:
            handlers[event](*args)

    judge.start()
    files.install()
    databases.install()
    programs.install()
    sockets.install()
    sys.addaudithook(audit)
    try:
        posix.listdir(judge.ADDRESS + "/trial")
    except OSError:
        pass  # the judge only has to see the question
