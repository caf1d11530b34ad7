"""Says things in a repository, and asks its checkout what became of them."""

import re
from pathlib import Path

from erstwhile.model.code.anchors import CodeState, Evidence, Statement
from erstwhile.model.code.wording import describe
from erstwhile.system.code.checkout import Checkout, open_checkout
from tests.repositories import GitRepository, moment

PARSER = """\
MAX_RETRIES = 3
TIMEOUT_MS = 1_000


def parse_timestamp(text):
    seconds, _, zone = text.partition(" ")
    return int(seconds), zone


def format_name(first, last):
    return " ".join([first, last])
"""


class Project(GitRepository):
    """A repository with its checkout."""

    @property
    def checkout(self) -> Checkout:
        return open_checkout(self.root, self.root.parent / "home")

    def say(self, text: str, *evidence: Evidence, when: str = "2026-03-02") -> Statement:
        """Return a statement that is made here as things stand."""
        texts = [text, *(part for one in evidence for part in (one.path, one.quote))]
        return Statement(text=text, said_at=moment(when), state=self.checkout.state_for(texts), evidence=evidence)

    def told(self, statement: Statement, at: str = "") -> list[str]:
        """Return the words for a statement's changes, without their commits."""
        [changes] = self.checkout.changes([statement], at=moment(at) if at else None)
        return [re.sub(r" \([0-9a-f]{7}, [\d-]+\)$", "", describe(change)) for change in changes]


def started(folder: Path, files: dict[str, str] | None = None) -> Project:
    project = Project(folder / "project")
    project.commit(files or {"src/parser.py": PARSER}, when="2026-03-01")
    return project


def imported(text: str, branch: str = "", when: str = "2026-03-02") -> Statement:
    return Statement(text=text, said_at=moment(when), state=CodeState(branch=branch))
