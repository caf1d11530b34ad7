import os
from pathlib import Path

import pytest

from erstwhile.files.readers import read
from erstwhile.model.imports import SourceText
from erstwhile.model.time.dates import parse_moment

pytestmark = [pytest.mark.no_space, pytest.mark.slow_on_postgres]

MODIFIED = 1_700_000_000


def note(folder: Path, text: str) -> SourceText:
    path = folder / "Plan.md"
    path.write_text(text, encoding="utf-8")
    os.utime(path, (MODIFIED, MODIFIED))
    [material] = read(path)
    return material


def test_a_note_with_properties(tmp_path: Path) -> None:
    header = "---\nTitle: Launch\nTags: [ops, '#db', OPS]\ndate: 2024-03-05\nowner: '[[Ana]]'\nrank: 2\npath: x\n---\n"
    material = note(tmp_path, header + "# Setup\nFirst\n## Linux\nSecond\n")
    path = (tmp_path / "Plan.md").resolve()

    assert (material.origin, material.type, material.directory) == (f"file:{path}", "document", str(path.parent))
    assert (material.title, material.tags) == ("Launch", ("ops", "db"))
    assert material.at == parse_moment("2024-03-05").earliest
    assert material.fields == {"date": "2024-03-05", "owner": "[[Ana]]", "rank": 2, "path": str(path)}
    assert [part.locator for part in material.parts] == ["Setup", "Setup > Linux"]


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("## Small\n```\n# code\n```\n# Big\ntext", "Big"),
        ("## Books\n# Clippings\n# Episodes\ntext", "Plan"),
        ("# Monday\n# Tuesday\ntext", "Monday"),
        ("=====\nRuled\n=====\ntext", "Ruled"),
        ("---\ntitle: 1984\n---\ntext", "1984"),
        ('---\n{"title": "JSON"}\n---\ntext', "JSON"),
        ("---\ntitle:\n---\ntext", "Plan"),
        ("---\n---\ntext", "Plan"),
    ],
)
def test_titles(tmp_path: Path, text: str, title: str) -> None:
    assert note(tmp_path, text).title == title


@pytest.mark.parametrize("line", ["tags: a, b/c", "tag: a b/c", "tags:\n  - a\n  -\n  - b/c"])
def test_tags(tmp_path: Path, line: str) -> None:
    assert note(tmp_path, f"---\n{line}\n---\ntext").tags == ("a", "b/c")


@pytest.mark.parametrize("date", ["2024-13-45", "today", "'{{date}}'", "[2024]", ""])
def test_an_unclear_date_gives_way_to_the_files_time(tmp_path: Path, date: str) -> None:
    material = note(tmp_path, f"---\ntitle: Kept\ndate: {date}\n---\ntext")

    assert (material.title, material.at) == ("Kept", MODIFIED * 10**6)


def bomb(shape: str) -> str:
    levels = [f"a{n + 1}: &a{n + 1} " + shape.format(", ".join([f"*a{n}"] * 9)) for n in range(30)]
    return "\n".join(["a0: &a0 {k: v}", *levels])


BAD_HEADERS = {
    "syntax": "title: a: b",
    "prose": "Only a line between two rules",
    "code": "a: !!python/name:os.getcwd",
    "type": "a: !!bool maybe",
    "deep": "a: " + "[" * 5000 + "]" * 5000,
    "long": "a: b\n" * 10_000,
    "aliases": bomb("[{}]"),
    "merges": bomb("{{<<: [{}]}}"),
}


@pytest.mark.parametrize("kind", BAD_HEADERS)
def test_bad_front_matter_is_kept_as_text(tmp_path: Path, kind: str) -> None:
    text = f"---\n{BAD_HEADERS[kind]}\n---\n# Title\nBody"
    material = note(tmp_path, text)

    assert "".join(part.text for part in material.parts) == text
    assert (material.title, list(material.fields)) == ("Title", ["path"])


def test_properties_hold_only_clean_json(tmp_path: Path) -> None:
    fields = note(tmp_path, '---\na: .nan\nb: &b [*b]\nc: !!binary aGk=\nd: ["x\\0\\ud800"]\n---\ntext').fields

    assert list(fields) == ["a", "d", "path"]
    assert fields["a"] == ".nan"
    assert fields["d"] == ["x\ufffd"]


def test_a_note_of_properties_alone_has_them_as_its_text(tmp_path: Path) -> None:
    assert [part.text for part in note(tmp_path, "---\nrole: cook\n---").parts] == ["---\nrole: cook\n---"]
