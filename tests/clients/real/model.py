"""A stand-in for the models' paid services, which gives scripted replies and records each request.

`python model.py FOLDER COMMAND...` serves on loopback while the command runs. It reads the replies from `script.json`
in the folder, and writes `requests.jsonl` there. A reply is a text, or a tool's name and its arguments.
"""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from uuid import uuid4

PORT = 8471  # each run has a network to itself
ADDRESS = f"http://127.0.0.1:{PORT}"

_ASIDE = "A short title"  # the reply to a request without tools, which is no part of the conversation


def anthropic_events(reply):
    usage = {"input_tokens": 10, "output_tokens": 10}
    message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "model": "stand-in", "content": []}
    if isinstance(reply, str):
        block = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": reply}
        reason = "end_turn"
    else:
        block = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": reply["name"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply["arguments"])}
        reason = "tool_use"
    yield {"type": "message_start", "message": message | {"usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def responses_events(reply):
    id = uuid4().hex
    if isinstance(reply, str):
        content = [{"type": "output_text", "text": reply}]
        item = {"type": "message", "id": f"msg_{id}", "role": "assistant", "content": content}
    elif isinstance(reply["arguments"], str):
        item = {"type": "custom_tool_call", "call_id": f"call_{id}", "name": reply["name"], "input": reply["arguments"]}
    else:
        item = reply | {"type": "function_call", "call_id": f"call_{id}", "arguments": json.dumps(reply["arguments"])}
    usage = {"input_tokens": 10, "output_tokens": 10, "total_tokens": 20}
    yield {"type": "response.created", "response": {"id": f"resp_{id}"}}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    yield {"type": "response.completed", "response": {"id": f"resp_{id}", "usage": usage}}


def gemini_events(reply):
    if isinstance(reply, str):
        part = {"text": reply}
    else:
        part = {"functionCall": {"name": reply["name"], "args": reply["arguments"]}}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP", "index": 0}
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 10, "totalTokenCount": 20}
    yield {"candidates": [candidate], "usageMetadata": usage}


def chat_events(reply):
    chunk = {"id": f"chatcmpl-{uuid4().hex}", "object": "chat.completion.chunk", "created": 1, "model": "stand-in"}
    if isinstance(reply, str):
        delta = {"role": "assistant", "content": reply}
        reason = "stop"
    else:
        function = {"name": reply["name"], "arguments": json.dumps(reply["arguments"])}
        call = {"index": 0, "id": f"call_{uuid4().hex}", "type": "function", "function": function}
        delta = {"role": "assistant", "tool_calls": [call]}
        reason = "tool_calls"
    yield chunk | {"choices": [{"index": 0, "delta": delta}]}
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}


_STREAMS = {
    "/v1/messages": anthropic_events,
    "/v1/responses": responses_events,
    ":streamGenerateContent": gemini_events,
    "/v1/chat/completions": chat_events,
}


class Model(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", PORT), _Handler)
        self._script = json.loads((folder / "script.json").read_text())
        self._log = folder / "requests.jsonl"
        self._log.write_text("")
        self._lock = threading.Lock()

    def reply_to(self, request):
        """Return the script's next reply, and record the request. The last reply is given again if need be."""
        if not request.get("tools"):
            return _ASIDE
        with self._lock, self._log.open("a") as log:
            log.write(json.dumps(request) + "\n")
            return self._script.pop(0) if len(self._script) > 1 else self._script[0]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0]
        events = next((events for ending, events in _STREAMS.items() if path.endswith(ending)), None)
        if events is None:
            self.send_error(404)
            return
        reply = self.server.reply_to(json.loads(body))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events(reply):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        if events is chat_events:
            self.wfile.write(b"data: [DONE]\n\n")


if __name__ == "__main__":
    with Model(Path(sys.argv[1])) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        sys.exit(subprocess.run(sys.argv[2:], check=False).returncode)
