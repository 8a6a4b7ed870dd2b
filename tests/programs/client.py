"""`client.py SOCKET CLIENTS REQUESTS`: each client makes that many HTTP requests of the socket."""

import socket
import sys
from concurrent.futures import ThreadPoolExecutor

path, clients, requests = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])


def ask(_):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(path)
        connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert b" 200 " in connection.makefile("rb").read()


with ThreadPoolExecutor(clients) as pool:
    list(pool.map(ask, range(clients * requests)))
