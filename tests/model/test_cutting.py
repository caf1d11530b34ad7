from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from erstwhile.model.text.passages import cut, sections, shortened

pytestmark = pytest.mark.no_space

quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)
BITS = ["word", "。", ". ", " ", "\n", "\n\n", "\r\n", "# ", "## A\n", "```\n", "---\n", "<!--", "-->", "\u3000", "- "]
texts = st.lists(st.sampled_from(BITS) | st.text(max_size=3), max_size=80).map("".join)


def locators(markdown: str) -> list[str]:
    return [part.locator for part in sections(markdown)]


@quick
@given(texts, st.integers(1, 60))
def test_cutting_loses_nothing(text: str, size: int) -> None:
    pieces = cut(text, size)

    assert "".join(pieces) == (text if text.strip() else "")
    assert all(piece.strip() for piece in pieces)


@quick
@given(st.lists(st.sampled_from(["a", "word ", "End. ", "好。", "line\n", "part\n\n"]), min_size=40).map("".join))
def test_pieces_are_neither_long_nor_tiny(text: str) -> None:
    assert all(10 <= len(piece) <= 39 for piece in cut(text, 30))


@pytest.mark.parametrize(
    ("unit", "ending"),
    [
        ("One line. More of it\nand another one.\n\n", ".\n\n"),
        ("One line. More of it\n", "it\n"),
        ('He said "it works." ', '." '),
        ("他说：「明天在北京开会。」", "。」"),
        ("plain words ", " "),
    ],
)
def test_the_best_break_is_chosen(unit: str, ending: str) -> None:
    pieces = cut(unit * 50, 100)

    assert len(pieces) > 3
    assert all(piece.endswith(ending) for piece in pieces)


def test_a_long_run_of_white_space_stays_with_text() -> None:
    text = " " * 5000 + "a" + "\n" * 5000 + "b" + " " * 5000

    assert [piece.strip() for piece in cut(text)] == ["a", "b"]


def test_size_must_be_positive() -> None:
    with pytest.raises(ValueError, match="size"):
        cut("text", 0)


@pytest.mark.parametrize("unit", ["x", " ", "。", "#", "`", "[", "- "])
def test_a_million_of_anything(unit: str) -> None:
    text = "a\n" + unit * (1_000_000 // len(unit)) + "z"

    assert "".join(cut(text)) == text
    assert "".join(part.text for part in sections(text)) == text


@quick
@given(texts)
def test_sections_lose_nothing(text: str) -> None:
    parts = sections(text)

    assert "".join(part.text for part in parts) == (text if text.strip() else "")
    assert all(part.text.strip() for part in parts)
    assert all(earlier.text.endswith(("\n", "\r")) for earlier, _ in pairwise(parts))


def test_a_locator_is_the_path_of_headings() -> None:
    markdown = "Intro\n# Setup\na\n### Linux ###\nb\n## C#\nc\n\nUse\n===\nd\n\nDaily\n---\ne"

    assert locators(markdown) == ["", "Setup", "Setup > Linux", "Setup > C#", "Use", "Use > Daily"]


def test_a_heading_with_no_body_joins_the_next_section() -> None:
    parts = sections("\n# Setup\n\n## Linux\napt\n## Later\n")

    assert [(part.locator, part.text) for part in parts] == [
        ("Setup > Linux", "\n# Setup\n\n## Linux\napt\n"),
        ("Setup > Later", "## Later\n"),
    ]


@pytest.mark.parametrize(
    "body",
    [
        "```sh\n# comment\nls\n```",
        "~~~\n```\n# comment\nls\n~~~",
        "````\n```\n# comment\nls\n```\n````",
        "1. ```sh\n   # comment\n   ls\n   ```",
        "```inline``` code",
        "    # indented\n    ```",
        "<!--\n# hidden\ntext\n-->",
        "#tag",
        "> # quoted\n> text",
        "- item\nmore\n---",
        "text\n\n---",
    ],
)
def test_what_only_looks_like_a_heading(body: str) -> None:
    assert locators(f"# A\nfirst\n\n{body}\nlast\n# B\ntext") == ["A", "B"]


def test_a_long_heading_is_shortened_between_words() -> None:
    assert locators("# Key " + "k" * 200 + "\ntext") == ["Key…"]


@pytest.mark.parametrize(
    ("line", "short"),
    [
        ("It fits", "It fits"),
        ("Use the key " + "k" * 40, "Use the key…"),
        ("My wallet: " + "apple river " * 6, "My wallet:…"),
        ("会" * 40, "会" * 30 + "…"),
    ],
)
def test_shortening_splits_no_secret(line: str, short: str) -> None:
    assert shortened(line, 30) == short
