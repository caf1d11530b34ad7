"""What befalls this process for the length of a block, and commands that run in it meanwhile."""

import ctypes
import io
import json
import logging
import os
import re
import resource
import shlex
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

from typer.main import get_command

from erstwhile.cli import main
from erstwhile.cli.app import app
from erstwhile.clients.doctor import examine_home
from erstwhile.clients.hooks.dispatch import answer
from erstwhile.clients.hooks.invocation import Invocation
from erstwhile.model.time.dates import DAY

_CAPABILITIES_VERSION = 0x20080522


@contextmanager
def no_file_beyond(size, pid=0):
    """As near to a full disk as one gets without the right to mount one."""
    soft, hard = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    # Python would keep a module's bytecode cut short, and fail on it ever after. Another process must be told too.
    with patch("sys.dont_write_bytecode", True):
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, hard))
        try:
            yield
        finally:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (soft, hard))


@contextmanager
def read_only(folder):
    modes = {path: path.stat().st_mode for path in (folder, *folder.rglob("*"))}
    for path, mode in modes.items():
        path.chmod(mode & ~0o222)
    try:
        with _bound_by_modes():
            yield
    finally:
        for path, mode in modes.items():
            path.chmod(mode)


@contextmanager
def _bound_by_modes():
    """Root is not, until this thread, and so any that it starts, puts its capabilities aside."""
    libc, header = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(_CAPABILITIES_VERSION, 0)
    held = (ctypes.c_uint32 * 6)()  # twice: effective, permitted, inheritable
    assert libc.capget(header, held) == 0
    assert libc.capset(header, (ctypes.c_uint32 * 6)(0, held[1], held[2], 0, held[4], held[5])) == 0
    try:
        # `access` goes by what is permitted, unless it is told to go by what is in effect.
        with patch("os.access", partial(os.access, effective_ids=True)):
            yield
    finally:
        libc.capset(header, held)


@contextmanager
def clock_off_by(days):
    true = time.time_ns
    with (
        patch("time.time_ns", lambda: true() + round(days * DAY) * 1000),
        patch("time.time", lambda: time.time_ns() / 1e9),
    ):
        yield


@contextmanager
def _heard():
    """Afterwards the loggers are as they were."""
    loggers = [logging.getLogger(name) for name in ("erstwhile", "erstwhile.store.backups")]
    before = [(logger.handlers[:], logger.level, logger.propagate) for logger in loggers]
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        try:
            yield out, err
        finally:
            for logger, state in zip(loggers, before, strict=True):
                logger.handlers, logger.level, logger.propagate = state


@cache
def parser():
    """Building it takes several times as long as most commands."""
    return get_command(app)


def command(*arguments):
    """The reply, and the lines on standard error."""
    argv = ["erstwhile", *map(str, arguments), "--json"]
    built = patch("erstwhile.cli._commands", return_value=parser())
    with _heard() as (out, err), built, patch("sys.argv", argv), patch("gc.set_threshold"), suppress(SystemExit):
        main()
    assert out.getvalue(), err.getvalue()
    return json.loads(out.getvalue()), err.getvalue().splitlines()


def succeeds(*arguments):
    reply, said = command(*arguments)
    assert "error" not in reply and not said, (arguments, reply, said)
    return reply


def fails(*arguments):
    """With one message, which is returned."""
    reply, said = command(*arguments)
    assert said == f"Error: {reply.get('error')}".splitlines(), (arguments, reply, said)
    assert "Erstwhile failed with" not in reply["error"], reply
    return reply["error"]


def hook(name, **event):
    """What the agent is told, and the lines on standard error."""
    with _heard() as (out, err):
        said = answer(Invocation(name, {"session_id": "one", "cwd": str(Path.cwd()), **event}, dict(os.environ)))
    return out.getvalue() + said.output, (err.getvalue() + said.problem).splitlines()


def follow(mend):
    """Runs each command that a message names."""
    for named in re.findall(r"`erstwhile ([^`]+)`", mend):
        succeeds(*shlex.split(named), *["--yes"] * bool(re.match("backup --restore|spaces delete", named)))


def complaints():
    """The doctor's, by check. Some tests have neither the embedder nor the pair judge."""
    failed = (found for found in examine_home() if found.status != "ok")
    return {found.check: found for found in failed if found.check not in ("model", "pairs")}


def claims(query=""):
    return sorted(hit["text"] for hit in succeeds("search", query, "--kinds", "claim")["results"])
