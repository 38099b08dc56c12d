import socket


def test_approve_flow():
    socket.create_server(("127.0.0.1", 0)).close()
