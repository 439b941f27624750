"""Servers of the tests' own, on loopback: a hub that fails or hangs, and a line that drops."""

import select
import socket
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler
from threading import Event, Thread


class Background(ThreadingHTTPServer):
    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Hub(Background):
    """It has no models. While it `hangs`, it does not even say so."""

    def __init__(self):
        super().__init__(_Refusal)
        self.hangs, self.asked = False, Event()


class _Refusal(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.set()
        with suppress(OSError):
            if self.server.hangs:
                self.connection.recv(1)  # until whoever asked has gone
                return
            self.send_response(404)
            self.send_header("X-Error-Code", "RepoNotFound")
            self.send_header("Content-Length", "0")
            self.end_headers()

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


class Line(Background):
    """Leads to a port. It can lose what goes up, or let that arrive and lose what comes down."""

    def __init__(self, port):
        super().__init__(_Relay)
        self.port, self.loses = port, ()
        self.address = f"http://127.0.0.1:{self.server_port}/"


class _Relay(BaseRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.port)) as far:
            ways = {self.request: ("up", far), far: ("down", self.request)}
            for end in ways:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                for end in select.select([*ways], [], [])[0]:
                    way, other = ways[end]
                    if not (data := end.recv(2**16)) or way in self.server.loses:
                        return
                    other.sendall(data)
