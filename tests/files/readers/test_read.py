import os
import random
from pathlib import Path

import pytest

from erstwhile.files.readers import UnknownFormat, read
from erstwhile.files.readers.file import MAX_DOCUMENT_BYTES
from erstwhile.model.errors import Refused

pytestmark = [pytest.mark.no_space, pytest.mark.slow_on_postgres]


def text_of(path: Path, content: bytes) -> str:
    path.write_bytes(content)
    return "".join(part.text for material in read(path) for part in material.parts)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_unicode_in_any_encoding(tmp_path: Path, encoding: str) -> None:
    content = "---\r\ntitle: Trip\r\n---\r\nĐà Nẵng\r\n東京\r🎉".encode(encoding)

    assert text_of(tmp_path / "a.md", content) == "Đà Nẵng\n東京\n🎉"


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("“Café” €5".encode("cp1252"), "“Café” €5"),
        ("東京 caf".encode() + b"\xe9", "東京 caf\ufffd"),
        (b"one\0 two", "one two"),
        ("a \ud800 b".encode("utf-16", "surrogatepass"), "a \ufffd b"),
        (b"", ""),
        (b"\xef\xbb\xbf \r\n", ""),
    ],
)
def test_imperfect_bytes(tmp_path: Path, content: bytes, text: str) -> None:
    assert text_of(tmp_path / "a.txt", content) == text


REFUSED = [
    ("a.md", random.Random(1).randbytes(4000), "binary"),
    ("a.txt", bytes(4000), "binary"),
    ("a.jsonl", b'{"a":' * 100_000, "JSON"),
    ("a.py", b"# Only a comment, in plain words\n", "source code"),
    ("run", b"#!/bin/sh\necho hello\n", "source code"),
    ("a.txt", b"import os\n\ndef main():\n    print(os.name)\n", "source code"),
    (".env", b"HOST=db\nPORT=5432\n", "configuration"),
    ("a.xyz", b"0.1 0.2 0.3\n0.4 0.5 0.6\n", "data"),
]


@pytest.mark.parametrize(("name", "content", "cause"), REFUSED, ids=[cause for *_, cause in REFUSED])
def test_other_formats_are_refused_by_name(tmp_path: Path, name: str, content: bytes, cause: str) -> None:
    with pytest.raises(UnknownFormat, match=rf"looks like .*{cause}.*Claude Code transcripts; .*Markdown"):
        text_of(tmp_path / name, content)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.md", "[[Roadmap]] is late"),
        ("a.md", "{{date}} template"),
        ("a.md", '<p align="center">Logo</p>\n\nWords'),
        ("a.txt", "[2024-01-02] - Ana moved"),
        ("a.txt", "Run this:\n```\na = 1\nb = 2\nc = 3\n```"),
        ("README", "Hello"),
        ("notes.bak", "We agreed to ship on Friday."),
    ],
)
def test_prose_is_not_mistaken_for_data(tmp_path: Path, name: str, text: str) -> None:
    assert text_of(tmp_path / name, text.encode()) == text


def test_an_oversized_document_is_refused(tmp_path: Path) -> None:
    path = tmp_path / "big.md"
    path.write_text("word " * 10_000)
    os.truncate(path, MAX_DOCUMENT_BYTES + 1)

    with pytest.raises(Refused, match="limit of 50 MB"):
        list(read(path))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_what_is_no_regular_file_is_refused(tmp_path: Path) -> None:
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to(tmp_path / "loop")

    for path in (tmp_path, tmp_path / "pipe", tmp_path / "loop"):
        with pytest.raises(Refused, match="Can't read"):
            list(read(path))


@pytest.mark.parametrize(
    "content",
    [b'[{"chat": "hello"}]', b'{"type": "user", "name": "Ana"}\n' * 2000, b"[" * 100_000],
    ids=["list", "lines", "deep"],
)
def test_json_of_an_unknown_shape_is_not_kept_as_text(tmp_path: Path, content: bytes) -> None:
    with pytest.raises(UnknownFormat, match="JSON"):
        text_of(tmp_path / "a.txt", content)
