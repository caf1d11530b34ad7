"""A chat endpoint on loopback, whose answers a test decides."""

import json
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.driving import run_json


def configure(home, top="", **model):
    home.mkdir(exist_ok=True)
    lines = [top, "[dream.model]", *(f"{name} = {json.dumps(value)}" for name, value in model.items())]
    (home / "config.toml").write_text("\n".join(lines), encoding="utf-8")


def dream(job, *flags, **options):
    """The job's stage, or the one before it that failed."""
    stages = run_json("dream", "--jobs", job, *flags, **options)["stages"]
    return next(stage for stage in stages if stage["name"] == job or "error" in stage)


def accept(stage):
    run_json("review", "accept", *(one["proposal"] for one in stage["suggestions"]), "--yes")


class Chat(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answer = lambda data: []  # the items, or the very text
        self.finish_reason = "stop"
        self.is_ollama = False
        self.context_tokens = 1_000_000  # a token is taken to be four characters
        self.prompts, self.keys = [], set()
        self.faults = []  # (status, message) for the next requests

    def reply(self, body):
        self.prompts.append(prompt := body["messages"][0]["content"])
        if self.faults:
            status, message = self.faults.pop(0)
            return status, {"error": {"message": message}}
        answer = self.answer(json.loads(prompt.partition("<data>")[2].partition("</data>")[0]))
        text = answer if isinstance(answer, str) else f"Here:\n```json\n{json.dumps({'items': answer})}\n```"
        tokens = len(prompt) // 4
        if "options" not in body:
            choice = {"message": {"content": text}, "finish_reason": self.finish_reason}
            return 200, {"choices": [choice], "usage": {"prompt_tokens": min(tokens, self.context_tokens)}}
        is_cut = body.get("truncate", True) or body.get("shift", True)
        if tokens > min(body["options"]["num_ctx"], self.context_tokens) and not is_cut:
            return 400, {"error": "the input length exceeds the context length"}
        return 200, {"message": {"content": text}, "done_reason": self.finish_reason}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.server.is_ollama else 404)
        self.end_headers()
        self.wfile.write(b"Ollama is running" if self.server.is_ollama else b"Not found")

    def do_POST(self):
        assert self.path == ("/api/chat" if self.server.is_ollama else "/v1/chat/completions")
        self.server.keys.add(self.headers["Authorization"])
        status, answer = self.server.reply(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        with suppress(ConnectionError):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass
