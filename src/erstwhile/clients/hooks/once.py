"""Lets one hook handle an event where a client runs both its own hooks and Claude Code's.

Which of the two sets is enabled can't be read from any file, so the first to arrive claims the event.
"""

import json
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from erstwhile.clients.hooks.agents import Agent

_CLAIM_SECONDS = 120  # one set may wait for the other, and for other people's hooks
# What tells one event from another. The rest may be spelled differently for the two sets.
_IDENTITY = (
    "session_id",
    "sessionId",
    "conversation_id",
    "generation_id",
    "timestamp",
    "tool_use_id",
    "tool_input",
    "agent_id",
    "prompt",
)


def stands_back(hook: str, agent: Agent, named: str, given: Mapping[str, object], home: Path) -> bool:
    """Tell whether the other set of hooks has this event. `named` is the client that the command names, if any."""
    if not agent.runs_claude_hooks:
        return False
    import hashlib

    identity = json.dumps([hook, agent.id, *map(given.get, _IDENTITY)], sort_keys=True)
    folder = home / "hooks" / "claims"
    claim = folder / hashlib.sha256(identity.encode()).hexdigest()[:32]
    asking = b"own" if named else b"claude"
    try:
        for level in (home, folder.parent, folder):  # `parents` alone would leave the upper ones open to others
            level.mkdir(0o700, parents=True, exist_ok=True)
        _drop_old_claims(folder)
        return _claimant(claim, asking) != asking
    except OSError:  # twice is better than never
        return False


def _claimant(claim: Path, asking: bytes) -> bytes:
    """Return who holds a claim, after taking it if it is free. It reads as empty while another is taking it."""
    try:
        claim.touch(0o600, exist_ok=False)
    except FileExistsError:
        return claim.read_bytes()
    claim.write_bytes(asking)
    return asking


def _drop_old_claims(folder: Path) -> None:
    for claim in folder.iterdir():
        with suppress(FileNotFoundError):
            if abs(time.time() - claim.stat().st_mtime) > _CLAIM_SECONDS:
                claim.unlink()
