"""A daemon inherits a handler for TERM through two forks, and its worker installs one that restarts calls."""
import asyncio
import os
import signal
import sys
import time

news, tell = os.pipe()
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
if os.fork() == 0:
    if os.fork():
        os._exit(0)
    alive, held = os.pipe()
    if os.fork() == 0:
        os.close(held)
        asyncio.new_event_loop().add_signal_handler(signal.SIGTERM, print)
        os.write(tell, b"%d" % os.getppid())
        os.read(alive, 1)
        os._exit(0)
    try:
        signal.alarm(60)  # ends a daemon that hangs
        os.wait()
    except SystemExit:
        os.write(tell, b"the daemon stopped")
    os._exit(0)

os.close(tell)
os.wait()
daemon = int(os.read(news, 100))
while ") S " not in open(f"/proc/{daemon}/stat").read():
    time.sleep(0.001)
os.kill(daemon, signal.SIGTERM)
print(os.fdopen(news).read() or "the daemon hung")
