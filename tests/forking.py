"""Runs the command in a process of its own, forked from one that has already done the slow imports."""

import atexit
import gc
import multiprocessing
import os
import subprocess
import sys
from multiprocessing import forkserver
from pathlib import Path
from tempfile import TemporaryDirectory

_STREAMS = {"stdin": os.O_RDONLY, "stdout": os.O_WRONLY | os.O_CREAT, "stderr": os.O_WRONLY | os.O_CREAT}

_OWN = """
    app.accounts.users app.dream.run app.erase.erase app.memory app.review cli.app cli.commands.setup_remote
    clients.doctor clients.hooks.dispatch clients.hooks.prompt clients.hooks.remote clients.hooks.session_start
    clients.relay.client clients.relay.upload clients.setup.install files.export.restore files.export.save
    files.importer.run files.readers files.vault.sync recall.search.scoring writing.submit
"""
_OTHERS = ["numpy", "onnxruntime", "tokenizers", "filelock", "httpx2", "rich.progress", "pytest"]

AVAILABLE = sys.platform == "linux"

if AVAILABLE:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # as the product does before it imports the runtime
    _forks = multiprocessing.get_context("forkserver")
    _forks.set_forkserver_preload([*(f"erstwhile.{name}" for name in _OWN.split()), *_OTHERS, "tests.shared_model"])


def start():
    """Before any test has changed the folder or the environment."""
    if AVAILABLE:
        forkserver.ensure_running()


def run(arguments, *, env, input, cwd, timeout):
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "stdin").write_bytes((input or "").encode())
        os.umask(umask := os.umask(0o077))
        process = _forks.Process(target=_command, args=(arguments, env, Path(cwd or ".").resolve(), umask, folder))
        process.start()
        process.join(timeout)
        if process.exitcode is None:
            process.kill()
            raise subprocess.TimeoutExpired(arguments, timeout)
        written = ((folder / stream).read_text(encoding="utf-8") for stream in ("stdout", "stderr"))
        return subprocess.CompletedProcess(arguments, process.exitcode, *written)


def _command(arguments, env, cwd, umask, folder):
    from erstwhile.cli import main

    gc.freeze()  # or looking for cycles would copy the parent's pages
    for descriptor, (stream, flags) in enumerate(_STREAMS.items()):
        os.dup2(os.open(folder / stream, flags), descriptor)
    sys.stdin = open(0, encoding="utf-8")  # noqa: SIM115
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    os.umask(umask)
    sys.argv = ["erstwhile", *arguments]
    try:
        main()
    finally:
        atexit._run_exitfuncs()  # as an interpreter does on leaving, and a forked process doesn't
