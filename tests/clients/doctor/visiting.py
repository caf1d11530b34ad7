"""Asks the doctor, and does as it says."""

import json
import re
import shlex

from typer.testing import CliRunner

from erstwhile.cli.app import app
from tests.driving import run


def doctor(*flags):
    """In this process, which spares each visit a second."""
    done = CliRunner().invoke(app, ["doctor", "--json", *flags], catch_exceptions=False)
    reply = json.loads(done.stdout)
    assert done.exit_code == (0 if reply["passed"] else 1)
    return reply


def complaints():
    return [check for check in doctor()["checks"] if check["status"] != "ok"]


def complaint(check, status):
    (found,) = complaints()
    assert (found["check"], found["status"]) == (check, status), found
    return found


def follow(found, *more, **options):
    """Runs the command that the mend names."""
    return run(*shlex.split(re.search(r"`erstwhile ([^`]+)`", found["mend"])[1]), *more, **options)


def write_transcript(user):
    path = user / ".claude" / "projects" / "shop" / "s1.jsonl"
    path.parent.mkdir(parents=True)
    about = {"sessionId": "s1", "cwd": str(user), "timestamp": "2025-03-01T10:00:00Z"}
    turns = [
        {
            "type": role,
            "uuid": f"u{n}",
            "parentUuid": f"u{n - 1}" if n else None,
            "message": {"role": role, "content": text},
        }
        for n, (role, text) in enumerate([("user", "Why did we drop Redis?"), ("assistant", "It lost sessions.")])
    ]
    path.write_text("".join(json.dumps(about | turn) + "\n" for turn in turns))
    return path
