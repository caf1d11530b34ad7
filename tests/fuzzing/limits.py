"""Each stated limit of `import`, at its edge. `python -m tests.fuzzing.limits` tries them all, and prints the cost."""

import gzip
import json
import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import zstandard

from erstwhile.files import readers
from erstwhile.model.errors import Refused
from tests import forking  # noqa: F401 - it says what the processes have imported already
from tests.fuzzing import samples
from tests.fuzzing.files import written, zipped

MB = 10**6


def capped(work, *arguments, seconds, memory=1000 * MB):
    """The result of a process that is killed past its processor time, and can't grow by more than `memory`."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as child:
        return child.submit(_capped, work, arguments, seconds, memory).result()


def _capped(work, arguments, seconds, memory):
    size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    for limit, most in ((resource.RLIMIT_AS, size + memory), (resource.RLIMIT_CPU, int(time.process_time()) + seconds)):
        resource.setrlimit(limit, (most, most))
    return work(*arguments)


def outcome(path):
    """What was refused or left out, or else nothing; and the cost in seconds and megabytes."""
    started, said = time.process_time(), []
    try:
        for found in readers.read(path):
            is_header_text = not isinstance(found, Refused) and found.parts[0].text.startswith("---\n")
            said += [str(found)] if isinstance(found, Refused) else [*found.skipped, *["as text"] * is_header_text]
    except Refused as error:
        said.append(str(error))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    return " ".join(dict.fromkeys(said)), time.process_time() - started, peak


class Limit(NamedTuple):
    most: int
    cause: str  # as the report words it
    name: str
    content: Callable[[int], str | bytes]
    is_quick: bool = True


def _filled(size, before="", after="", unit="Some words. "):
    room = size - len(before) - len(after)
    return before + (unit * (room // len(unit) + 1))[:room] + after


def _nested_archives(depth):
    return zipped({"a": _nested_archives(depth - 1)}) if depth else b"Words"


def _header(source):
    return f"---\n{source}\n---\nWords"


_PROMPT = '{"type":"user","sessionId":"s","message":{"content":"Row"},"more":"'
_CHAT = '{"create_time":1,"mapping":{"a":{"message":{"author":{"role":"user"},"content":{"text":"Row"}}}},"more":"'
_ONE_CHAT = _CHAT + '"}'


def _expanding(size):
    """A transcript of long, blank lines."""
    first, line = f'{_PROMPT}"}}\n'.encode(), b" " * (MB - 1) + b"\n"
    whole, rest = divmod(size - len(first), MB)
    return zstandard.compress(first) + zstandard.compress(line) * whole + zstandard.compress(line[MB - rest :])


def _book(size):
    page = _filled(size, "<html><p>", unit="Some words. " * 40 + "<p>")
    return zipped(samples.EPUB | {"a b.xhtml": page})


LIMITS = {
    "text file": Limit(50 * MB, "50 MB", "a.md", lambda n: _filled(n, unit="# A\n" + "Some words.\n" * 80), False),
    "line": Limit(
        50 * MB, "overlong", "a.jsonl", lambda n: f'{_PROMPT}"}}\n' + _filled(n, _PROMPT, '"}') + "\n", False
    ),
    "conversation": Limit(30 * MB, "30,000,000", "a.json", lambda n: "[" + _filled(n, _CHAT, '"}') + "]", False),
    "damaged items": Limit(1000, "over 1,000 damaged", "a.json", lambda n: f"[{_ONE_CHAT}{',{x}' * n}]"),
    "expansion": Limit(1000 * MB, "1 GB", "a.jsonl.zst", _expanding, False),
    "members": Limit(100_000, "100,000 files", "a.zip", lambda n: zipped({f"{i}/a": b"" for i in range(n)}), False),
    "nested archives": Limit(4, "deeper than the limit of 4", "a.zip", _nested_archives),
    "book": Limit(50 * MB, "50 MB", "a.epub", _book, False),
    "JSON size": Limit(2 * MB, "over 2 MB", "a.json", lambda n: _filled(n, '{"a":"', '"}')),
    "packed JSON": Limit(2 * MB, "over 2 MB", "a.gz", lambda n: gzip.compress(_filled(n, '{"a":"', '"}').encode(), 1)),
    "JSON depth": Limit(32, "deeper than 32", "a.json", lambda n: '{"a":' * n + "1" + "}" * n),
    "JSON records": Limit(50, "records at a", "a.json", lambda n: json.dumps({"a": [{"b": 1}] * n})),
    "HTML depth": Limit(1000, "deeper than 1,000", "a.html", lambda n: "<html><body>" + "<div>" * (n - 2) + "Words"),
    "cells": Limit(MB, "1,000,000 cells", "a.csv", lambda n: "a,b,c,d\n" * (n // 4) + "a\n" * (n % 4), False),
    "YAML size": Limit(32_000, "as text", "a.md", lambda n: _header(_filled(n - 1, "a: ", unit="b"))),
    "YAML depth": Limit(16, "as text", "a.md", lambda n: _header("a: " + "[" * (n - 1) + "]" * (n - 1))),
    "YAML aliases": Limit(8, "as text", "a.md", lambda n: _header("a: &a 1\nb: [" + "*a, " * n + "]")),
}


@contextmanager
def sample(limit, size):
    with written({limit.name: limit.content(size)}) as folder:
        yield folder / limit.name


def long_transcript(path, size):
    """Sparse, so that it takes no room."""
    path.write_text(f'{_PROMPT}"}}\n' * 1000)
    os.truncate(path, size)
    return path


def main():
    wrong = False
    for name, limit in LIMITS.items():
        for size in (limit.most, limit.most + 1) if name in sys.argv[1:] or not sys.argv[1:] else ():
            with sample(limit, size) as path:
                said, seconds, peak = capped(outcome, path, seconds=120)
            wrong |= (is_wrong := (limit.cause in said) != (size > limit.most))
            print(f"{'WRONG ' * is_wrong}{name}, {size:,}: {seconds:.2f} s, {peak} MB. {said[-100:]}", flush=True)
    sys.exit(wrong)


if __name__ == "__main__":
    main()
