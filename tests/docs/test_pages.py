import re

import pytest

from scripts import reference
from tests.docs.pages import FENCED, PAGES, ROOT

pytestmark = pytest.mark.no_space


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def links(page):
    without_code = re.sub(r"`[^`]*`", "", prose(page))
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", without_code) if "://" not in link]


def anchors(page):
    """Return the anchors of a page's headings, as GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_reference_parts_say_what_the_code_does():
    pages = reference.pages()

    assert {page.stem for page in pages} == {"commands", "limits", "replies", "settings", "tools", "vocabularies"}
    for page, text in pages.items():
        assert page.read_text(encoding="utf-8") == text, "Run: python scripts/reference.py"


def test_every_link_leads_somewhere():
    dead = []
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for link in links(page):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                dead.append((page.name, link))

    assert dead == []


def test_the_readme_lists_every_page():
    assert {page.relative_to(ROOT).as_posix() for page in PAGES[1:]} - set(links(PAGES[0])) == set()


def test_every_file_of_the_source_that_a_page_names_is_there():
    roots = (ROOT, ROOT / "src" / "erstwhile", ROOT / "src")
    named = [(page.name, name) for page in PAGES for name in re.findall(r"`(\w+/[\w/]+\.(?:py|sql))`", prose(page))]

    assert len(named) > 20
    assert [one for one in named if not any((root / one[1]).exists() for root in roots)] == []


def test_every_page_that_the_code_names_is_there():
    files = [ROOT / "Dockerfile", ROOT / "compose.yaml", *ROOT.glob("src/**/*.py"), *ROOT.glob("src/**/*.sql")]
    named = {name for file in files for name in re.findall(r"\bdocs/[\w/-]+\.md", file.read_text(encoding="utf-8"))}

    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_no_fence_escapes_the_examples():
    assert [page.name for page in PAGES if "```" in prose(page)] == []
