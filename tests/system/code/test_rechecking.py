"""What a checkout keeps of its verdicts after a commit, and what it says when there is no time to trace a name."""

import threading
import time

import pytest

from erstwhile.model.code.wording import describe
from erstwhile.system.code import uncommitted
from erstwhile.system.code.examination import Examination
from tests.system.code.asking import PARSER, started

pytestmark = pytest.mark.no_space

CLAIM = "Timestamps are parsed by parse_timestamp() in parser.py."
RENAMED = PARSER.replace("parse_timestamp", "read_time")
TOLD = ["parse_timestamp was renamed to read_time"]
SETTLING_SECONDS = 0.03  # a file that was written just now is always read again


def before_each_examination(monkeypatch, act):
    verdict = Examination.verdict

    def acting(self, sought):
        act()
        return verdict(self, sought)

    monkeypatch.setattr(Examination, "verdict", acting)


def test_a_commit_elsewhere_keeps_a_verdict_until_the_name_is_written_again(tmp_path, monkeypatch):
    project = started(tmp_path)
    said = project.say("Timestamps are parsed by parse_timestamp().")
    project.commit({"src/parser.py": RENAMED}, when="2026-03-04")
    time.sleep(SETTLING_SECONDS)
    assert project.told(said) == TOLD
    examined = []
    before_each_examination(monkeypatch, lambda: examined.append(said))

    project.commit({"src/other.py": "x = 1\n"}, when="2026-03-05")
    assert (project.told(said), examined) == (TOLD, [])

    project.write({"src/again.py": PARSER})
    assert project.told(said) == []


def test_without_time_to_trace_a_name_it_is_still_told_to_be_missing(tmp_path, monkeypatch):
    project = started(tmp_path)
    statements = [project.say(CLAIM), project.say("Names are joined by format_name().")]
    assert project.checkout.changes(statements, patience=0, overtime=30) == [(), ()]
    project.commit({"src/parser.py": RENAMED}, when="2026-03-04")
    may_go_on = threading.Event()
    before_each_examination(monkeypatch, lambda: may_go_on.wait(30))

    renamed, untouched = project.checkout.changes(statements, patience=0, overtime=30)
    may_go_on.set()

    assert list(map(describe, renamed)) == ["parse_timestamp is no longer in src/parser.py"]
    assert untouched is None
    assert project.told(statements[0]) == TOLD


def test_a_huge_tree_is_scanned_again_for_an_edit_after_a_commit(tmp_path, monkeypatch):
    monkeypatch.setattr(uncommitted, "_SMALL_INDEX_BYTES", 0)
    monkeypatch.setattr(uncommitted, "_HUGE_INDEX_BYTES", 0)
    project = started(tmp_path)
    said = project.say("Timestamps are parsed by parse_timestamp().")
    project.commit({"src/other.py": "x = 1\n"}, when="2026-03-04")

    project.write({"src/parser.py": "x = 2\n", "src/times.py": PARSER})
    assert project.told(said) == []

    project.commit({"src/parser.py": "x = 2\n", "src/times.py": RENAMED}, when="2026-03-05")
    assert project.told(said) == TOLD
