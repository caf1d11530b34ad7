from pathlib import Path

import pytest

from erstwhile.files.readers import files_under, read
from erstwhile.model.errors import Refused

pytestmark = [pytest.mark.no_space, pytest.mark.slow_on_postgres]


def make(root: Path, *names: str) -> None:
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("Some text")


def walked(root: Path) -> list[str]:
    return [path.relative_to(root).as_posix() for path in files_under(root)]


def test_a_folder_is_walked_in_order_without_hidden_or_generated_files(tmp_path: Path) -> None:
    root = tmp_path / ".claude"
    make(root, "🦊.md", "b/z.md", "b/a.md", "c.md", "[.md", ".env", ".git/x", "node_modules/x", "s/tool-results/x")
    make(root, "target/CACHEDIR.TAG", "target/x.md")

    assert walked(root) == ["[.md", "b/a.md", "b/z.md", "c.md", "🦊.md"]


def test_a_pattern_of_many_wildcards_still_ignores_what_it_names(tmp_path: Path) -> None:
    make(tmp_path, "a1b2c3d4e.md", "a/b/c/d/e.txt", "a-b-c.md", "kept.md")
    (tmp_path / ".gitignore").write_text("a*b*c*d*e.md\n**/a/**/b/**/c/**/d/**/e.txt\n*-*-*\n!*a*b*c*.md\n")

    assert walked(tmp_path) == ["kept.md"]


@pytest.mark.filterwarnings("error")
def test_a_bracket_in_a_pattern_brings_no_warning(tmp_path: Path) -> None:
    make(tmp_path, "[draft].md", "kept.md")
    (tmp_path / ".gitignore").write_text("[[]draft*\n")

    assert walked(tmp_path) == ["kept.md"]


def test_links_lead_neither_outside_nor_round_in_circles(tmp_path: Path) -> None:
    make(tmp_path, "notes/a.md", "private/b.md")
    for name, target in [("out", "private"), ("out.md", "private/b.md"), ("loop", "notes"), ("dead", "none")]:
        (tmp_path / "notes" / name).symlink_to(tmp_path / target)
    (tmp_path / "named").symlink_to(tmp_path / "notes")

    assert walked(tmp_path / "notes") == walked(tmp_path / "named") == ["a.md"]


def test_a_named_file_is_given_even_if_hidden(tmp_path: Path) -> None:
    make(tmp_path, ".plan")

    assert list(files_under(tmp_path / ".plan")) == [tmp_path / ".plan"]


def test_a_missing_path_is_reported_by_read(tmp_path: Path) -> None:
    [path] = files_under(tmp_path / "gone")

    with pytest.raises(Refused, match="Can't read"):
        list(read(path))
