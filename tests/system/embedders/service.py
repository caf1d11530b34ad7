"""A stand-in on loopback for OpenAI's, Ollama's and Bedrock's embedding APIs, with their documented limits."""

import json
import re
import threading
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import numpy as np

KEY = "correct-horse-" + "battery"


def configure(home, top="", **embedder):
    home.mkdir(exist_ok=True)
    lines = [top, "[embedder]", *(f"{name} = {json.dumps(value)}" for name, value in embedder.items())]
    (home / "config.toml").write_text("\n".join(lines), encoding="utf-8")


class Service(ThreadingHTTPServer):
    """Its model is a bag of words, plus a direction that all texts share."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.weights, self.crowding, self.window = 1, 0.0, 8192
        self.requests, self.embedded, self.keys = [], [], set()
        self.faults = []  # (status, headers, body) for the next requests
        self.refuses = None  # a word that no text may hold
        self.stall_on = None  # a request that holds this text is not answered until `released`
        self.stalled, self.released = threading.Event(), threading.Event()

    def vector(self, text, size):
        def direction(word):
            return np.random.default_rng([self.weights, zlib.crc32(word.encode())]).normal(size=size) / size**0.5

        self.embedded.append(text)
        total = sum(map(direction, re.findall(r"\w+", text.lower()) or [text]))
        return (total / np.linalg.norm(total) + self.crowding * direction("")).tolist()

    def too_long(self, texts):
        return any(len(text.split()) > self.window for text in texts)

    def openai(self, body):
        texts = body["input"]
        if not all(texts) or len(texts) > 2048 or sum(len(text.encode()) for text in texts) > 300_000:
            return 400, {"error": {"message": "'$.input' is invalid."}}
        if self.too_long(texts):
            return 400, {"error": {"message": f"This model's maximum context length is {self.window} tokens."}}
        size = body.get("dimensions", 96)
        return 200, {"data": [{"index": n, "embedding": self.vector(text, size)} for n, text in enumerate(texts)][::-1]}

    def ollama(self, body):
        if self.too_long(body["input"]) and not body.get("truncate", True):
            return 500, {"error": "the input length exceeds the context length"}
        texts = [" ".join(text.split()[: self.window]) for text in body["input"]]
        return 200, {"embeddings": [self.vector(text, body.get("dimensions", 96)) for text in texts]}

    def titan(self, body):
        if not body["inputText"] or self.too_long([body["inputText"]]):
            return 400, {"message": "Too many input tokens."}
        return 200, {"embedding": self.vector(body["inputText"], body.get("dimensions", 1024))}

    def cohere(self, body, version):
        texts = body["texts"]
        if len(texts) > 96 or self.too_long(texts) or (version == 3 and max(map(len, texts)) > 2048):
            return 400, {"message": "Invalid parameter combination."}
        rows = [self.vector(text, body.get("output_dimension", 1024)) for text in texts]
        return 200, {"embeddings": rows if version == 3 else {"float": rows}}

    def answer(self, path, body):
        routes = {
            "/v1/embeddings": self.openai,
            "/api/embed": self.ollama,
            "/model/amazon.titan-embed-text-v2:0/invoke": self.titan,
            "/model/cohere.embed-english-v3/invoke": lambda body: self.cohere(body, 3),
            "/model/cohere.embed-v4:0/invoke": lambda body: self.cohere(body, 4),
        }
        if self.refuses and self.refuses in json.dumps(body):
            return 400, {"error": {"message": "The input was filtered."}}
        return routes[path](body) if path in routes else (404, {"error": "no such page"})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        service = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        service.requests.append(body)
        service.keys.add(self.headers["Authorization"])
        if service.stall_on is not None and service.stall_on in json.dumps(body):
            service.stalled.set()
            service.released.wait()
            return
        if service.faults:
            status, headers, answer = service.faults.pop(0)
        else:
            headers, (status, answer) = {}, service.answer(unquote(self.path), body)
        content = json.dumps(answer).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in (headers | {"Content-Length": str(len(content))}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass
