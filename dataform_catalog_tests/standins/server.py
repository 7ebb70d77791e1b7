"""A loopback HTTP server that records calls and fails on demand. Each stand-in adds its routes."""

import json
import random
import socket
import struct
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain, repeat
from urllib.parse import parse_qs, unquote, urlsplit


@dataclass
class Call:
    method: str
    path: str
    query: dict
    headers: object
    body: bytes

    def param(self, name, default=None):
        return self.query.get(name, [default])[0]

    def json(self):
        return json.loads(self.body)


@dataclass
class Answer:
    status: int = 200
    body: object = None
    """Sent as JSON, unless it is bytes."""
    headers: dict = field(default_factory=dict)


RESET = "reset"
STALL = "stall"
LOST_ANSWER = "lost answer"
"""The call is served, then the connection is cut."""
HANG = "hang"
"""The call is served, and no answer comes while the stand-in runs."""
DRIP = "drip"
"""The answer comes a byte at a time, from its status line on, and never ends."""


class StandIn:
    """Use as a context manager. `faults` are functions from a call to an Answer, a fault above, or None."""

    def __init__(self):
        self.calls = []
        self.faults = []
        self.latency = 0.0
        self.stall_seconds = 1.0
        self.drip_seconds = 0.01
        self.lock = threading.RLock()
        self.closed = threading.Event()

    def serve(self, call):
        """The healthy answer. It runs under `lock`."""
        raise NotImplementedError

    def error(self, status, message="The stand-in was told to fail."):
        """An error answer in the service's own shape."""
        raise NotImplementedError

    @property
    def writes(self):
        return [call for call in self.calls if call.method != "GET"]

    def fail(self, fault, when=lambda call: True, times=None):
        """Meets matching calls with `fault`, which may also be a status, `times` times or for good."""
        left = [times]

        def inject(call):
            if left[0] == 0 or not when(call):
                return None
            if left[0] is not None:
                left[0] -= 1
            return self.error(fault) if isinstance(fault, int) else fault

        self.faults.append(inject)

    def fail_at_random(self, share, seed):
        """Fails a share of all calls, in every way that can pass."""
        dice = random.Random(seed)
        throttled = self.error(429)
        throttled.headers["Retry-After"] = "0"
        faults = [throttled, *map(self.error, (500, 502, 503, 504)), RESET, STALL, LOST_ANSWER]
        self.faults.append(lambda call: dice.choice(faults) if dice.random() < share else None)

    def limit_rate(self, calls, seconds=1.0, retry_after="1"):
        """Answers 429 beyond so many calls in any such span. Returns the list that those calls go to."""
        served, throttled = deque(maxlen=calls), []

        def inject(call):
            now = time.monotonic()
            if len(served) < calls or now - served[0] >= seconds:
                return served.append(now)
            throttled.append(call)
            answer = self.error(429)
            answer.headers |= {"Retry-After": retry_after} if retry_after else {}
            return answer

        self.faults.append(inject)
        return throttled

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.stand_in = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 128
    block_on_close = False


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        try:
            super().handle()
        except ConnectionError:  # The client gave up or was killed.
            self.close_connection = True

    def respond(self):
        stand_in = self.server.stand_in
        arrived = time.monotonic()
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        call = Call(self.command, unquote(url.path), parse_qs(url.query), self.headers, body)
        with stand_in.lock:
            stand_in.calls.append(call)
            fault = next(filter(None, (inject(call) for inject in stand_in.faults)), None)
            answer = stand_in.serve(call) if fault in (None, LOST_ANSWER, HANG) else fault
            if isinstance(answer, Answer):
                content = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        if fault == STALL:
            time.sleep(stand_in.stall_seconds)
        if fault == HANG:
            stand_in.closed.wait()
        if fault == DRIP:
            self.drip(stand_in)
        if fault in (RESET, STALL, LOST_ANSWER, HANG, DRIP):
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()
            self.close_connection = True
            return
        time.sleep(max(0.0, arrived + stand_in.latency - time.monotonic()))
        content = b"" if answer.body is None else content
        headers = {"Content-Type": "application/json", "Content-Length": len(content), **answer.headers}
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self.wfile.write(f"HTTP/1.1 {answer.status} \r\n{head}\r\n".encode() + content)

    def drip(self, stand_in):
        for byte in chain(b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n{", repeat(ord(" "))):
            if stand_in.closed.wait(stand_in.drip_seconds):
                return
            self.wfile.write(bytes([byte]))

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond  # noqa: N815

    def log_message(self, *arguments):
        pass
