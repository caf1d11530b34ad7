"""Makes a large git repository from the Python files of this installation, with a history of small commits."""

import os
import random
import subprocess
import sysconfig
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

COMMITS = 300
MAX_FILE_BYTES = 20_000


def git(root: Path, *arguments: str) -> str:
    command = ["git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com", *arguments]
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    return subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True, check=True).stdout


def make(root: Path, files: int) -> None:
    root.mkdir(parents=True)
    git(root, "init", "--initial-branch=main")
    command = ["git", "-c", "core.compression=1", "fast-import", "--quiet"]
    with subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE) as importer:
        importer.stdin.writelines(_stream(files))
    git(root, "reset", "--hard")


def _stream(files: int) -> Iterator[bytes]:
    """Where the installation has too few files, they are used again under another folder, each with its own line."""
    sources = []
    for name in ("stdlib", "purelib"):
        folder = Path(sysconfig.get_path(name))
        for path in sorted(folder.rglob("*.py")):
            if 0 < path.stat().st_size <= MAX_FILE_BYTES:
                sources.append((f"{name}/{path.relative_to(folder).as_posix()}", path))
    tree = [(f"part{n // len(sources)}/{name}", path) for n, (name, path) in enumerate(islice(cycle(sources), files))]
    chance = random.Random(0)
    start = int(time.time()) - (COMMITS + 1) * 3600
    for commit in range(COMMITS):
        yield f"commit refs/heads/main\ncommitter B <b@example.com> {start + commit * 3600} +0000\ndata 0\n".encode()
        for number in chance.sample(range(files), 5) if commit else range(files):
            name, path = tree[number]
            content = path.read_bytes() + f"\ndef handle_case_{number}_{commit}(): ...\n".encode()
            yield f"M 100644 inline {name}\ndata {len(content)}\n".encode() + content + b"\n"
