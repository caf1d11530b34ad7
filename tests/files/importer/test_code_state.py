"""The state of the code that imported turns, commits and documents get."""

import os
from datetime import UTC, datetime, timedelta

import pytest

from erstwhile import Memory
from erstwhile.model.records import Passage
from erstwhile.recall.state.code import statement_of
from tests.files.importer.test_places import message, save
from tests.files.importer.test_run import imported
from tests.repositories import GitRepository

pytestmark = pytest.mark.sqlite

LONG_AGO = timedelta(days=30)


@pytest.fixture
def shop(tmp_path):
    repository = GitRepository(tmp_path / "shop")
    repository.commit({"parser.py": "def parse_timestamp(text):\n    return text\n"}, when="2025-01-01")
    return repository


def said(shop, role, content, branch="main", ago=timedelta()):
    return message(role, content, shop.root) | {"gitBranch": branch, "timestamp": (datetime.now(UTC) - ago).isoformat()}


def states():
    """Return the state that each passage is anchored to, by its text."""
    with Memory() as memory, memory.session.space().view() as view:
        passages = view.tables.eraser.every(Passage)
        return {passage.text.strip(): statement_of(view, passage).state for passage in passages}


def test_only_the_turn_that_has_just_ended_gets_the_working_tree(shop):
    shop.write({"zones.py": "def guess_zone():\n    pass\n"})
    records = [
        said(shop, "user", "Where are zones?", "spike"),
        said(shop, "assistant", "Nowhere yet."),
        said(shop, "user", "Add them"),
        said(shop, "assistant", "guess_zone() picks the zone."),
    ]
    imported(save(records))

    head = shop.git("rev-parse", "HEAD")
    assert [(state.branch, state.commit, bool(state.uncommitted)) for state in states().values()] == [
        ("spike", "", False),
        ("main", "", False),
        ("main", head, False),
        ("main", head, True),
    ]


def test_an_old_session_keeps_its_branches_and_the_commits_that_it_made(shop):
    call = {"type": "tool_use", "id": "call", "name": "Bash", "input": {"command": "git commit -m 'Add zones'"}}
    result = {"type": "tool_result", "tool_use_id": "call", "content": "[zones 1a2b3c4] Add zones\n 1 file changed"}
    turns = [
        ("user", "Commit it", "zones"),
        ("assistant", [call], "zones"),
        ("user", [result], "zones"),
        ("assistant", "It is committed.", "zones"),
        ("user", "Look at the release", "HEAD"),
        ("assistant", "It is fine.", "HEAD"),
    ]
    imported(save([said(shop, *turn, ago=LONG_AGO) for turn in turns]))

    found = {text: (state.branch, state.commit) for text, state in states().items()}
    assert found["Commit it"] == ("zones", "")
    assert found["It is committed."] == ("zones", "1a2b3c4")
    assert found["It is fine."] == ("", "")


def test_codex_gives_the_commit_of_a_threads_first_turn(shop):
    head = shop.git("rev-parse", "HEAD")
    meta = {"id": "thread", "cwd": str(shop.root), "git": {"commit_hash": head, "branch": "main"}}
    messages = [("user", "One"), ("agent", "Two"), ("user", "Three"), ("agent", "Four")]
    events = [{"type": "event_msg", "payload": {"type": f"{who}_message", "message": text}} for who, text in messages]
    imported(save([{"type": "session_meta", "payload": meta}, *events]))

    assert [state.commit for state in states().values()] == [head, head, "", ""]
    assert {state.branch for state in states().values()} == {"main"}


def test_a_commit_message_is_anchored_to_its_own_commit(shop):
    first = shop.git("rev-parse", "HEAD")
    second = shop.commit({"zones.py": ""}, message="Add zones")
    imported(shop.root / ".git")

    assert [state.commit for state in states().values()] == [first, first, second, second]


def test_a_document_gets_the_working_tree_only_if_it_was_just_written(shop):
    shop.write({"docs/new.md": "See parser.py now.", "docs/old.md": "See parser.py then."})
    then = (datetime.now(UTC) - LONG_AGO).timestamp()
    os.utime(shop.root / "docs/old.md", (then, then))
    imported(shop.root / "docs")

    commits = {text: state.commit for text, state in states().items()}
    assert commits == {"See parser.py now.": shop.git("rev-parse", "HEAD"), "See parser.py then.": ""}
