"""`erstwhile hook EVENT`, for Claude Code. Whatever happens, it ends in time and with status 0."""

import argparse
import base64
import gc
import json
import os
import sys
import threading
import time
from contextlib import suppress
from typing import NoReturn

# Seconds. A first capture of a long transcript is one change, so it needs the time to finish.
_LIMITS = {"session-start": 5, "prompt": 5, "stop": 25, "pre-compact": 25, "session-end": 25}
_STDIN_LIMIT, _STDIN_PAUSE = 2, 0.02
_MAX_BYTES = 20_000_000


def main(arguments: list[str]) -> NoReturn:
    try:
        if not os.environ.get("ERSTWHILE_DREAMING"):
            _run(arguments)
    finally:
        with suppress(Exception):
            sys.stdout.flush()
        # Also after a usage error, whose status 2 would block the prompt. It ends a worker that is stuck, too.
        os._exit(0)


def _run(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="erstwhile hook",
        description="Answer a Claude Code hook, whose event comes as JSON on standard input. Always exits with 0.",
        epilog="Example: erstwhile hook session-start < event.json",
    )
    parser.add_argument("event", choices=list(_LIMITS))
    parser.add_argument("--space", help="Default: the configured one.")
    # `setup` writes this on Windows, whose shells have no common way to set a variable.
    parser.add_argument("--environment", type=_variables, default={}, help=argparse.SUPPRESS)
    asked = parser.parse_args(arguments)
    os.environ.update(asked.environment)
    if not (given := _event()):
        wanted = f"a JSON object of at most {_MAX_BYTES // 10**6} MB on standard input"
        print(f"erstwhile hook: expected Claude Code's event, as {wanted}.", file=sys.stderr)
        return
    # The process is short, and most of it is start-up, which collecting and numpy's threads only slow.
    gc.disable()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PGCONNECT_TIMEOUT", "2")  # leaves the time to say that the database is away
    from erstwhile.clients.hooks.dispatch import answer

    worker = threading.Thread(target=answer, args=(asked.event, given, asked.space), daemon=True)
    worker.start()
    worker.join(seconds := _LIMITS[asked.event])
    if worker.is_alive():
        print(f"erstwhile hook {asked.event}: gave up after {seconds} s. Run `erstwhile doctor`.", file=sys.stderr)


def _variables(encoded: str) -> dict[str, str]:
    return dict(json.loads(base64.urlsafe_b64decode(encoded + "==")))


def _event() -> dict[str, object]:
    """It doesn't wait for the input to close: a whole object, and then a pause, will do."""
    data = bytearray()

    def read() -> None:
        with suppress(OSError):
            while len(data) <= _MAX_BYTES and (chunk := os.read(0, 1 << 20)):
                data.extend(chunk)

    reader, deadline = threading.Thread(target=read, daemon=True), time.monotonic() + _STDIN_LIMIT
    reader.start()
    while True:
        before = len(data)
        reader.join(_STDIN_PAUSE)
        is_over = not reader.is_alive() or time.monotonic() > deadline
        if (is_over or len(data) == before) and ((found := _object_in(bytes(data))) or is_over):
            return found


def _object_in(data: bytes) -> dict[str, object]:
    with suppress(ValueError, RecursionError):
        if len(data) <= _MAX_BYTES and isinstance(found := json.loads(data.decode("utf-8-sig", "replace")), dict):
            return found
    return {}
