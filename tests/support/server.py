"""An OpenAI-compatible server on loopback, whose replies a test scripts."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-made-up-0451"
HANG, CUT, ENDLESS = object(), object(), object()  # as a body: none comes; half of one; one that never ends


def completion(content=None, finish="stop", refusal=None, model="m", **more):
    message = {"role": "assistant", "content": content, "refusal": refusal} | more
    choices = [{"index": 0, "message": message, "finish_reason": finish}]
    return 200, {"id": "c", "object": "chat.completion", "created": 0, "model": model, "choices": choices}


def verdict(mentions, relies, quotation=""):
    return completion(json.dumps({"quotation": quotation, "mentions": mentions, "relies": relies}))


def error(status, message="No.", **details):
    return status, {"error": {"message": message} | details}


class Events(bytes):
    """As a body: server-sent events, each of which is a dictionary or a text."""

    @classmethod
    def of(cls, *events):
        texts = [event if isinstance(event, str) else json.dumps(event) for event in events]
        return cls((": waiting\n\n" + "".join(f"data: {text}\n\n" for text in texts)).encode())


def chunks(body):
    """Return a whole reply as the chunks that stream it, three characters at a time."""
    (choice,) = body["choices"]
    parts = []
    if "text" in choice:
        parts.extend({"text": choice["text"][at : at + 3]} for at in range(0, len(choice["text"]), 3))
    for name, value in choice.get("message", {}).items():
        if isinstance(value, str) and name != "role":
            parts.extend({"delta": {name: value[at : at + 3]}} for at in range(0, len(value), 3))
        else:
            parts.append({"delta": {name: value}})
    parts.append({"delta": {}, "finish_reason": choice["finish_reason"]})
    named = [{"model": body.get("model"), "choices": [{"finish_reason": None} | part]} for part in parts]
    return [*named, {"choices": [], "usage": body.get("usage")}]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, request = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append(request)
            server.headers.append(str(self.headers))
            server.busy += 1
            server.busiest = max(server.busiest, server.busy)
        time.sleep(server.pause)
        status, body = server.reply(request)
        with server.lock:
            server.busy -= 1
        if body is HANG:
            return server.closing.wait(30)
        if request.get("stream") and isinstance(body, dict) and body.get("choices"):
            body = Events.of(*chunks(body), "[DONE]")
        return self.answer(status, body)

    def do_GET(self):
        self.server.keys.append(self.headers["Authorization"])
        self.server.headers.append(str(self.headers))
        models = [model | {"created": time.time()} for model in self.server.models]
        self.answer(*self.server.listing or (200, {"data": models}))

    def answer(self, status, body):
        content = b'{"choices": [' if body in (CUT, ENDLESS) else body
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        length = 10**12 if body in (CUT, ENDLESS) else len(content)
        kind = "text/event-stream; charset=utf-8" if isinstance(body, Events) else "application/json"
        for name, value in {"Content-Type": kind, "Content-Length": length, "Retry-After-Ms": 1}.items():
            self.send_header(name, str(value))
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(content)
            while body is ENDLESS and not self.server.closing.wait(self.server.pause):
                self.wfile.write(b" " * (1 if self.server.pause else 1 << 20))

    def log_message(self, *_):
        pass


@contextmanager
def serve():
    """Set `.reply` to a function from a request to (status, body). A reply is streamed if that is asked for."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.lock, server.busy, server.busiest, server.pause = [], threading.Lock(), 0, 0, 0
        server.models, server.keys, server.closing = [{"id": "m"}], [], threading.Event()
        server.headers = []  # of every request, as text
        server.listing = None  # (status, body), in place of the list of `models`
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()
