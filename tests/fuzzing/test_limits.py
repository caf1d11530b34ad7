"""Limits and growth, in a process with capped memory and processor time. The costly limits are left to `limits.py`."""

import json
import sys
import tracemalloc

import pytest

pytestmark = [pytest.mark.no_space, pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")]
pytest.importorskip("resource")

from erstwhile.clients.setup import json_edits  # noqa: E402
from erstwhile.files import readers  # noqa: E402
from erstwhile.model.identity import name_key  # noqa: E402
from tests.fuzzing import (  # noqa: E402
    files,
    limits,
)

_MAIL = "From: a\nTo: b\nSubject: c\n"
_ENTITY = {"type": "entity", "name": "a", "entityType": "b"}
# Each of these once took quadratic time or worse, which at this size is far past the cap.
COSTLY = {
    "wildcards": lambda: {".gitignore": "*a" * 20 + "*b\n" + "**/a/" * 15 + "b", "a/" * 40 + "a" * 80: ""},
    "long heading": lambda: {"a.md": "# " + "a key " * 10_000 + "\n" + "## a\nb\n" * 2000},
    "category": lambda: {"a.md": "---\npermalink: a\n---\n## Observations\n- [ab] c\n- [" + "1:1" * 50_000 + "x] d"},
    "zone name": lambda: {"a.jsonl": json.dumps(_ENTITY | {"createdAt": "[" * 300_000})},
    "mailbox": lambda: {"a.mbox": f"From a b 10:00\n{_MAIL}\nFrom a " + "11:11" * 100_000},
    "mail header": lambda: {"a.eml": f"{_MAIL}Cc: " + "=?utf-8?q?a?= " * 100_000},
    "mail parts": lambda: {
        "a.eml": f"{_MAIL}Content-Type: multipart/mixed; boundary=b{'; a=b' * 900}\n\n" + "--b\n\nc\n" * 500
    },
}


def _edges():
    answers = {}
    for name, limit in limits.LIMITS.items():
        for size in (limit.most, limit.most + 1) if limit.is_quick else ():
            with limits.sample(limit, size) as path:
                answers.setdefault(name, []).append(limit.cause in limits.outcome(path)[0])
    return answers


def test_a_limit_admits_its_own_value_and_nothing_more():
    answers = limits.capped(_edges, seconds=10, memory=200 * limits.MB)

    assert answers == {name: [False, True] for name, limit in limits.LIMITS.items() if limit.is_quick}


def test_an_oversized_transcript_is_refused_unread(tmp_path):
    path = limits.long_transcript(tmp_path / "a.jsonl", 2000 * limits.MB + 1)

    assert "limit of 2,000 MB" in limits.capped(limits.outcome, path, seconds=3, memory=50 * limits.MB)[0]


def _costly():
    read = {name: len(files.read_all(folder())) for name, folder in COSTLY.items()}
    files.projects(b'[remote "a"]' + b"\n" * 100_000 + b"url = a" + b" " * 100_000 + b"b")
    for unclosed in ('"' + '\\"' * 100_000, "/* " * 100_000):
        with pytest.raises(json.JSONDecodeError):
            json_edits.parse(unclosed)
    assert len(name_key("a" + "\u0301\u0316\uff9e" * 100_000)) >= 300_000
    return read


def test_no_shape_of_input_makes_the_cost_explode():
    read = limits.capped(_costly, seconds=10, memory=200 * limits.MB)

    assert read == dict.fromkeys(COSTLY, 1) | {"wildcards": 0, "category": 4, "zone name": 1}


def test_an_archive_forgets_each_file_that_it_has_read(tmp_path):
    path = tmp_path / "a.zip"
    path.write_bytes(files.zipped({f"{number}.md": "Word" + " " * 16_000 for number in range(20)}))
    limits.outcome(path)

    tracemalloc.start()
    try:
        held = [tracemalloc.get_traced_memory()[0] for _ in readers.read(path)]
    finally:
        tracemalloc.stop()

    assert len(held) == 20 and held[-1] - held[0] < 20 * 8000  # half of one copy of each


def _calls(count):
    """Counted, since time would vary: the calls that it takes to read an archive of that many folders."""
    notes = {f"{place}/{number}.md": "Words" for number in range(count) for place in (number, "-p/memory")}
    calls = []
    sys.setprofile(lambda *_: calls.append(None))
    try:
        assert len(files.read_all({"a.zip": files.zipped(notes)})) == len(notes)
    finally:
        sys.setprofile(None)
    return len(calls)


def test_an_archive_of_ten_times_the_folders_takes_ten_times_the_work():
    _calls(1)

    assert _calls(100) < 11 * _calls(10)
