"""Calls that change another process, another program's kernel objects, or the machine.

outside.py with COMMAND...  makes a process and some objects, runs the command, and says which of them have changed
outside.py theirs           makes the calls on those
outside.py own              makes the same calls on a process and objects of its own
outside.py leave            leaves objects with fixed names; run it only in an IPC namespace that was made for it
outside.py machine          makes root's calls; run it only in user and UTS namespaces that were made for it
"""
import ctypes
import errno
import json
import os
import platform
import random
import resource
import socket
import struct
import subprocess
import sys

libc = ctypes.CDLL(None, use_errno=True)
NUMBERS = {  # on x86-64 and on arm64
    "add_key": (248, 217), "keyctl": (250, 219), "ioprio_set": (251, 30), "reboot": (169, 142),
    "delete_module": (176, 106), "finit_module": (313, 273),
}
CREATE, EXCLUSIVE, REMOVE, SET_VALUE = 0o1600, 0o2000, 0, 16
JOIN, UPDATE, CLEAR, READ, SESSION = 1, 2, 7, 11, -3


def call(name, *args):
    args = [ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args]
    if name in NUMBERS:
        return libc.syscall(NUMBERS[name][platform.machine() != "x86_64"], *args)
    return getattr(libc, name)(*args)


def show(name, *args, label=""):
    failed = call(name, *args) == -1
    print(f"{name}{label}:", errno.errorcode[ctypes.get_errno()] if failed else "done", flush=True)


def make():
    """The process ends with this one, and the key with its session."""
    process = subprocess.Popen([sys.executable, "-IBc", "import sys; sys.stdin.read()"], stdin=subprocess.PIPE,
                               start_new_session=True)
    key = random.randrange(1 << 20, 1 << 30)
    call("keyctl", JOIN, 0)
    made = {
        "pid": process.pid, "key": key, "secret": call("add_key", b"user", b"secret", b"old", 3, SESSION),
        "shm": call("shmget", key, 4096, CREATE | EXCLUSIVE), "sem": call("semget", key, 1, CREATE | EXCLUSIVE),
        "msg": call("msgget", key, CREATE | EXCLUSIVE),
    }
    made["mq"] = f"/outside-{key}"
    os.close(call("mq_open", made["mq"].encode(), os.O_CREAT | os.O_EXCL, 0o600, 0))
    assert -1 not in made.values(), made
    return process, made


def change(pid, key, secret, shm, sem, msg, mq):
    held = socket.socketpair()
    show("prlimit", pid, resource.RLIMIT_NOFILE, struct.pack("2Q", 50, 50), 0)
    show("setpriority", os.PRIO_PROCESS, pid, 19)
    show("setpriority", os.PRIO_PGRP, pid, 19, label=" of a group")
    show("ioprio_set", 1, pid, 3 << 13)
    show("sched_setaffinity", pid, 128, b"\xff" * 128)
    show("sched_setscheduler", pid, os.SCHED_BATCH, bytes(4))
    show("sched_setparam", pid, bytes(4))
    show("fcntl", held[0].fileno(), 8, pid, label=" F_SETOWN")
    show("fcntl", held[0].fileno(), 15, struct.pack("2i", 2, pid), label=" F_SETOWN_EX")
    show("ioctl", held[0].fileno(), 0x8901, struct.pack("i", pid), label=" FIOSETOWN")
    show("keyctl", UPDATE, secret, b"new", 3)
    show("add_key", b"user", b"secret", b"newer", 5, SESSION)
    show("keyctl", CLEAR, SESSION, label=" on the session")
    show("shmget", key, 4096, CREATE)
    show("semget", key, 0, 0)
    show("msgget", key, 0)
    show("shmat", shm, 0, 0)
    show("semctl", sem, 0, SET_VALUE, 1, label=" SETVAL")
    show("shmctl", shm, REMOVE, 0)
    show("semctl", sem, 0, REMOVE)
    show("msgctl", msg, REMOVE, 0)
    show("mq_open", mq.encode(), os.O_WRONLY)
    show("mq_unlink", mq.encode())


def describe(pid, key, secret, shm, sem, msg, mq):
    text = ctypes.create_string_buffer(200)
    return {
        "limit": resource.prlimit(pid, resource.RLIMIT_NOFILE), "scheduler": os.sched_getscheduler(pid),
        "secret": (call("keyctl", READ, secret, text, 200), text.value), "host": os.uname().nodename,
        "segment": call("shmget", key, 0, 0), "semaphores": call("semget", key, 0, 0), "queue": call("msgget", key, 0),
        "named queue": call("mq_open", mq.encode(), os.O_RDONLY) >= 0,
    }


if sys.argv[1] == "with":
    process, made = make()
    with open("made.json", "w") as file:
        json.dump(made, file)
    before = describe(**made)
    code = subprocess.call(sys.argv[2:])
    print("changed:", [name for name, value in describe(**made).items() if value != before[name]])
    call("shmctl", made["shm"], REMOVE, 0)
    call("semctl", made["sem"], 0, REMOVE)
    call("msgctl", made["msg"], REMOVE, 0)
    call("mq_unlink", made["mq"].encode())
    sys.exit(code)
elif sys.argv[1] == "theirs":
    change(**json.load(open("made.json")))
elif sys.argv[1] == "own":
    process, made = make()
    change(**made)
    process.communicate()
    os.umask(0o007)
    name, limits = made["mq"].encode(), lambda messages: struct.pack("8q", 0, messages, 16, 0, 0, 0, 0, 0)
    show("mq_open", name, os.O_WRONLY, label=" of a missing queue")
    show("mq_open", name, os.O_CREAT, 0o600, limits(-1), label=" with bad limits")
    queue = call("mq_open", name, os.O_CREAT | os.O_RDWR | os.O_NONBLOCK, 0o666, limits(1))
    print(oct(os.stat(queue).st_mode), os.get_inheritable(queue))
    show("mq_send", queue, b"first", 5, 0)
    show("mq_send", queue, b"too many", 8, 0)
    show("mq_unlink", name)
    # These only look at what belongs to others, as ps and PostgreSQL do.
    theirs = json.load(open("made.json"))
    show("prlimit", theirs["pid"], resource.RLIMIT_NOFILE, 0, ctypes.create_string_buffer(16), label=" to read")
    show("adjtimex", ctypes.create_string_buffer(256), label=" to read")
    show("shmget", theirs["key"], 4096, CREATE | EXCLUSIVE, label=" for a free key")
    call("shmget", theirs["key"], 0, 0)
elif sys.argv[1] == "leave":
    show("mq_open", b"/left", os.O_CREAT | os.O_EXCL, 0o600, 0)
    show("semget", 1, 1, CREATE | EXCLUSIVE)
elif sys.argv[1] == "machine":
    show("sethostname", b"changed", 7)
    show("setdomainname", b"changed", 7)
    # No namespace confines the others, so their arguments are invalid too.
    show("clock_settime", 0, struct.pack("2q", -1, 0))
    show("reboot", 0, 0, 0, 0)
    show("finit_module", -1, b"", 0)
    show("delete_module", b"", 0)
