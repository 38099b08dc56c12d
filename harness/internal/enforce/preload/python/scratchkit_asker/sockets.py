"""Asks about sockets and names. The audit events come after a name has been resolved, and listen has none."""

import _socket
import sys
from _socket import AF_INET, AF_INET6, AF_UNIX, SOCK_DGRAM, SOCK_STREAM, gaierror, getaddrinfo
from _socket import socket as RealSocket

from . import files, judge, replace

__tracebackhide__ = True


def ask_lookup(name, reverse=False):
    if isinstance(name, (str, bytes)) and judge.ask(op="lookup", name=name, reverse=reverse):
        raise gaierror(_socket.EAI_AGAIN, "Temporary failure in name resolution")


def before_getaddrinfo(host=None, port=None, family=0, type=0, proto=0, flags=0, *_, **__):
    if not flags & _socket.AI_NUMERICHOST:
        ask_lookup(host)


def before_getnameinfo(address=None, flags=0, *_):
    if isinstance(address, tuple) and address and not flags & _socket.NI_NUMERICHOST:
        ask_lookup(address[0], reverse=True)


def spell(sock, address):
    """Returns the network and the address for the judge, or None for one that it has no rules for."""
    family = RealSocket.family.__get__(sock)
    if family == AF_UNIX and isinstance(address, (str, bytes, bytearray)):
        name = judge.to_bytes(address) if isinstance(address, str) else bytes(address)
        abstract = sys.platform == "linux" and name[:1] in (b"", b"\0")
        path = b"@" + name[1:] if abstract else files.absolute(name)
        return path and ("unix", path)
    if family not in (AF_INET, AF_INET6) or not isinstance(address, tuple) or len(address) < 2:
        return None
    host, port = address[:2]
    if not isinstance(host, (str, bytes)) or not isinstance(port, int) or not 0 <= port <= 65535:
        return None
    host = judge.to_text(host) if isinstance(host, bytes) else host
    host = {"": "0.0.0.0" if family == AF_INET else "::", "<broadcast>": "255.255.255.255"}.get(host, host)
    try:
        _socket.inet_pton(family, host)
    except (OSError, ValueError):
        ask_lookup(host)
        host = getaddrinfo(host, None, family)[0][4][0]
    network = {SOCK_STREAM: "tcp", SOCK_DGRAM: "udp"}.get(RealSocket.type.__get__(sock), "ip")
    return network, ("[%s]:%d" if family == AF_INET6 else "%s:%d") % (host, int(port))


def ask(op, sock, address, send=False):
    """Returns the answer."""
    spelled = RealSocket.fileno(sock) >= 0 and spell(sock, address)
    if not spelled:
        return {}
    return judge.ask(op=op, network=spelled[0], address=spelled[1], fd=RealSocket.fileno(sock), send=send)


def tell_address(sock):
    ask("bound", sock, RealSocket.getsockname(sock))


def with_datagram_port(sock, call, *args):
    """Makes a call that may give a datagram socket its port, at which the tree may then answer it."""
    is_udp = sock.family in (AF_INET, AF_INET6) and sock.type == SOCK_DGRAM
    had_no_port = is_udp and sock.fileno() >= 0 and RealSocket.getsockname(sock)[1] == 0
    result = call(sock, *args)
    if had_no_port:
        tell_address(sock)
    return result


def bind(self, address, /):
    judge.check(ask("bind", self, address))
    RealSocket.bind(self, address)
    tell_address(self)


def listen(self, /, *backlog):
    judge.check(ask("listen", self, RealSocket.getsockname(self)))
    RealSocket.listen(self, *backlog)
    tell_address(self)


def connect(self, address, /):
    judge.check(ask("connect", self, address))
    return with_datagram_port(self, RealSocket.connect, address)


def connect_ex(self, address, /):
    for number in ask("connect", self, address).get("errno", ()):
        return int(number)
    return with_datagram_port(self, RealSocket.connect_ex, address)


def sendto(self, /, *args):
    if len(args) > 1:
        judge.check(ask("connect", self, args[-1], send=True))
    return with_datagram_port(self, RealSocket.sendto, *args)


def sendmsg(self, /, *args):
    if len(args) > 3:
        judge.check(ask("connect", self, args[3], send=True))
    return with_datagram_port(self, RealSocket.sendmsg, *args)


def install():
    methods = {method.__name__: method for method in (bind, listen, connect, connect_ex, sendto, sendmsg)}
    for name, method in methods.items():
        method.__doc__ = getattr(RealSocket, name).__doc__
    # The built-in class cannot be changed, so module socket gets a subclass of it to build on.
    _socket.socket = type("socket", (RealSocket,), {"__slots__": (), "__module__": "_socket", **methods})
    if "socket" in sys.modules:
        for name, method in methods.items():
            setattr(sys.modules["socket"].socket, name, method)

    replace.before(_socket, "getaddrinfo", before_getaddrinfo)
    replace.before(_socket, "getnameinfo", before_getnameinfo)
    replace.before(_socket, "gethostbyname", lambda name=None, *_: ask_lookup(name))
    replace.before(_socket, "gethostbyname_ex", lambda name=None, *_: ask_lookup(name))
    replace.before(_socket, "gethostbyaddr", lambda name=None, *_: ask_lookup(name, reverse=True))
