"""The manual's pages, and the examples on them."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]

FENCED = re.compile(r"^(?:<!-- (not run|run as|run on): (.+) -->\n)?```(\w*)\n((?s:.*?))^```$", re.MULTILINE)


@dataclass(frozen=True)
class Example:
    kind: str  # its language, or the command that `<!-- run as: COMMAND -->` gives it to
    text: str
    needs_postgres: bool


def examples(page):
    """Return a page's examples, except for output (`text`) and what `<!-- not run: REASON -->` excuses."""
    return [
        Example(
            said if mark == "run as" else language, text, mark == "run on" or "export ERSTWHILE_DATABASE_URL" in text
        )
        for mark, said, language, text in FENCED.findall(page.read_text(encoding="utf-8"))
        if mark != "not run" and language != "text"
    ]
