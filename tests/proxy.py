"""A proxy before a Chroma server, as strict and as unreliable as a hosted one may be."""

import http.client
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count


def _sizes(metadata):
    return [len(str(value).encode()) for value in (metadata or {}).values()]


def _predicates(where):
    if isinstance(where, dict):
        return sum(map(_predicates, where.values()))
    return sum(map(_predicates, where)) if isinstance(where, list) else where is not None


def exceeded_quotas(path, body):
    """Chroma Cloud's defaults, and nginx's limit on a request."""
    asked = json.loads(body or "{}")
    label = asked.get("metadata") or asked.get("new_metadata") or {}
    unlimited = path.endswith("/get") and not (asked.get("ids") or asked.get("limit"))
    used = {
        "request": ([len(body)], 1_000_000),
        "collection metadata": (_sizes(label), 256),
        "collection metadata keys": ([len(label)], 32),
        "record metadata": ([n for one in asked.get("metadatas") or [] for n in _sizes(one)], 4096),
        "document": ([len(text.encode()) for text in asked.get("documents") or []], 16_384),
        "records": ([len(asked.get("ids") or [])], 300),
        "results": ([asked.get("n_results") or asked.get("limit") or 301 * unlimited], 300),
        "predicates": ([_predicates(asked.get("where"))], 8),
    }
    return [name for name, (amounts, most) in used.items() if any(n > most for n in amounts)]


class Hosted:
    """Refuses what is over a quota, and every tenth request. `fault` can refuse others."""

    def __init__(self):
        self.exceeded, self.requests, self._numbers = [], [], count(1)
        self.fault = lambda method, path: None

    def __call__(self, request, body):
        self.requests.append((request.command, request.path))
        if exceeded := exceeded_quotas(request.path, body):
            self.exceeded += exceeded
            return 422, f"quota exceeded: {exceeded}"
        if (number := next(self._numbers)) % 10 == 0:
            return (429, "slow down") if number % 20 else (503, "<html>unavailable</html>")
        return self.fault(request.command, request.path)


@contextmanager
def proxy(port, refusal, tls=None):
    """The URL of a proxy that answers with `refusal(request, body)` unless that is None."""

    class Forward(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, reply = refusal(self, body) or self.upstream(body)
            self.send_response(status)
            self.send_header("Content-Length", len(reply.encode()))
            self.end_headers()
            self.wfile.write(reply.encode())

        def upstream(self, body):
            server = http.client.HTTPConnection("127.0.0.1", port)
            try:
                server.request(self.command, self.path, body, {"Content-Type": "application/json"})
                response = server.getresponse()
                return response.status, response.read().decode()
            except OSError as error:
                return 500, str(error)
            finally:
                server.close()

        def log_message(self, *_):
            pass

        do_GET = do_POST = do_PUT = do_DELETE = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Forward) as listener:
        if tls:
            listener.socket = tls.wrap_socket(listener.socket, server_side=True)
        threading.Thread(target=listener.serve_forever, args=[0.02]).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{listener.server_port}"
        finally:
            listener.shutdown()
