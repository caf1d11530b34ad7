"""`erstwhile hook EVENT`, for every client. Whatever happens, it ends in time and with status 0."""

import argparse
import gc
import json
import os
import sys
import threading
import time
from contextlib import suppress
from typing import NoReturn

from erstwhile.clients.hooks import channel
from erstwhile.clients.hooks.agents import agent_of
from erstwhile.clients.hooks.invocation import LIMITS, Answer, Invocation, home_of
from erstwhile.clients.hooks.once import stands_back
from erstwhile.clients.hooks.tool_calls import is_idle

_STDIN_LIMIT = 2
_STDIN_PAUSE = 0.02
_MAX_BYTES = 20_000_000


def main(arguments: list[str]) -> NoReturn:
    """Answer the hook that the arguments name, and end the process."""
    try:
        if not os.environ.get("ERSTWHILE_DREAMING"):  # a session that `dream` started
            _run(arguments)
    finally:
        with suppress(Exception):
            sys.stdout.flush()
        # Also after a usage error, whose status 2 would block the prompt. It ends a task that is stuck, too.
        os._exit(0)


def _are_turned_off() -> bool:
    """Tell whether the person has turned hooks off for this session."""
    return os.environ.get("ERSTWHILE_HOOKS", "").strip().lower() in ("off", "0", "false", "no")


def _note_turned_off(given: dict[str, object]) -> None:
    """Keep other sessions' hooks, the pick-up and `dream` from capturing this session later."""
    from erstwhile.system.hooks_off import note_off

    session = given.get("session_id") or given.get("sessionId") or given.get("conversation_id")
    transcript = given.get("transcript_path")
    if isinstance(session, str):
        note_off(home_of(os.environ), session, transcript if isinstance(transcript, str) else "")


def _run(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="erstwhile hook",
        description="Answer a client's hook, whose event comes as JSON on standard input. Always exits with 0.",
        epilog="Example: erstwhile hook session-start < event.json",
    )
    parser.add_argument("event", choices=list(LIMITS))
    parser.add_argument("--space", help="Default: the configured one.")
    parser.add_argument("--client", default="", help="Whose input and output it is. `setup` writes this.")
    # `setup` writes this on Windows, whose shells have no common way to set a variable.
    parser.add_argument("--environment", type=_variables, default={}, help=argparse.SUPPRESS)
    asked = parser.parse_args(arguments)
    os.environ.update(asked.environment)
    given = _read_event()
    if _are_turned_off():
        _note_turned_off(given)
        return
    if not given:
        wanted = f"a JSON object of at most {_MAX_BYTES // 10**6} MB on standard input"
        print(f"erstwhile hook: expected Claude Code's event, as {wanted}.", file=sys.stderr)
        return
    agent = agent_of(asked.client, given, os.environ)
    if not agent.triggers or is_idle(asked.event, agent, given):
        return
    home = home_of(os.environ)
    if stands_back(asked.event, agent, asked.client, given, home):
        return
    invocation = Invocation(asked.event, given, dict(os.environ), asked.space, asked.client)
    answer = channel.ask(home, invocation)
    if answer is None:
        answer = _answer_here(invocation)
    if answer.output:
        print(answer.output, flush=True)
    if answer.problem:
        print(answer.problem, file=sys.stderr)


def _answer_here(invocation: Invocation) -> Answer:
    # The process is short, and most of it is start-up, which collecting and numpy's threads only slow.
    gc.disable()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PGCONNECT_TIMEOUT", "2")  # leaves the time to say that the database is away
    from erstwhile.clients.hooks.dispatch import answer
    from erstwhile.system.deadline import in_time

    try:
        return in_time(lambda: answer(invocation), LIMITS[invocation.name])
    except TimeoutError:
        return channel.gave_up(invocation)


def _variables(encoded: str) -> dict[str, str]:
    import base64

    return dict(json.loads(base64.urlsafe_b64decode(encoded + "==")))


def _read_event() -> dict[str, object]:
    """Return the event on standard input, which needn't close: a whole object, and then a pause, will do."""
    data = bytearray()

    def read() -> None:
        with suppress(OSError):
            while len(data) <= _MAX_BYTES and (chunk := os.read(0, 1 << 20)):
                data.extend(chunk)

    deadline = time.monotonic() + _STDIN_LIMIT
    reader = threading.Thread(target=read, daemon=True)  # noqa: TID251 - a `Task` would import the logs
    reader.start()
    while True:
        size_before = len(data)
        reader.join(_STDIN_PAUSE)
        if not reader.is_alive() or time.monotonic() > deadline:
            return _object_in(bytes(data))
        if len(data) == size_before:
            event = _object_in(bytes(data))
            if event:
                return event


def _object_in(data: bytes) -> dict[str, object]:
    """Return the JSON object that `data` is, or an empty one."""
    if len(data) > _MAX_BYTES:
        return {}
    try:
        parsed = json.loads(data.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}
