"""A TCP load balancer that can drop its connections, and that keeps all that it carried."""

import random
import socket
import threading
from collections.abc import Sequence
from contextlib import suppress


class Relay:
    def __init__(self, ports: Sequence[int]) -> None:
        self.requests: list[bytearray] = []  # one for each connection
        self.replies: list[bytearray] = []
        self._ports, self._listener = ports, socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        self._open: set[socket.socket] = set()
        self._chunks, self._traffic = 0, threading.Condition()
        threading.Thread(target=self._accept, daemon=True).start()

    def await_traffic(self, chunks: int, seconds: float) -> bool:
        with self._traffic:
            goal = self._chunks + chunks
            return self._traffic.wait_for(lambda: self._chunks >= goal, seconds)

    def drop(self) -> None:
        for end in list(self._open):
            _shut(end)

    def close(self) -> None:
        _shut(self._listener)
        self._listener.close()
        self.drop()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(self._listener.accept()[0],), daemon=True).start()

    def _serve(self, caller: socket.socket) -> None:
        with caller:
            for port in random.sample(self._ports, len(self._ports)):
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as replica:
                    back = threading.Thread(target=self._carry, args=(replica, caller, self.replies), daemon=True)
                    back.start()
                    self._carry(caller, replica, self.requests)
                    back.join()
                    return

    def _carry(self, source: socket.socket, target: socket.socket, kept: list[bytearray]) -> None:
        kept.append(stream := bytearray())
        self._open.add(source)
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while chunk := source.recv(2**20):
                stream += chunk
                with self._traffic:
                    self._chunks += 1
                    self._traffic.notify_all()
                target.sendall(chunk)
        self._open.discard(source)
        _shut(source)
        _shut(target)


def _shut(end: socket.socket) -> None:
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
