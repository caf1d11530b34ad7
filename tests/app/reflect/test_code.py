"""What a person does about a claim whose code has changed."""

import pytest

from erstwhile import Memory
from erstwhile.cli.options import owners_memory
from erstwhile.model.errors import Refused
from tests.driving import run, run_json, store
from tests.repositories import GitRepository

pytestmark = pytest.mark.sqlite

PARSER = """import datetime

MAX_RETRIES = 3


def parse_timestamp(text):
    cleaned = text.strip().replace("Z", "+00:00")
    return datetime.datetime.fromisoformat(cleaned)
"""
RENAME = {"parser.py": None, "times.py": PARSER.replace("parse_timestamp", "read_time")}
SAID = "Timestamps are parsed by parse_timestamp() in parser.py."
FOLLOWED = "Timestamps are parsed by read_time() in times.py."
EVIDENCE = [{"path": "parser.py", "quote": "def parse_timestamp(text):"}]


@pytest.fixture
def repository(tmp_path, monkeypatch):
    made = GitRepository(tmp_path / "logbook")
    made.commit({"parser.py": PARSER, "README.md": "A logbook.\n"}, when="2025-01-10")
    monkeypatch.chdir(made.root)
    return made


@pytest.fixture
def memory(repository):
    with Memory(actor="tester") as opened:
        yield opened


@pytest.fixture
def owner(repository):
    with owners_memory(actor="ana") as opened:
        yield opened


def found(memory):
    return memory.reflect(checks=["code_changed"])["findings"]


def answer(memory, verdict):
    (finding,) = found(memory)
    return memory.resolve([{"id": finding["id"], "verdict": verdict}])


def is_flagged(memory, claim):
    return "code_changed" in memory.fetch(claim["id"]).get("labels", [])


def undo(memory, reply):
    memory.revise([{"id": reply["change"], "action": "undo"}])


def test_following_a_rename_rewrites_sentence_triple_and_evidence_and_can_be_undone(memory, repository):
    triple = {"subject": "parse_timestamp", "relation": "defined_in", "value": "parser.py"}
    claim = store(memory, SAID, evidence=EVIDENCE, **triple)
    assert found(memory) == []
    repository.commit(RENAME)

    assert found(memory)[0]["reworded"] == FOLLOWED
    reply = answer(memory, "follow")

    fetched = memory.fetch(claim["id"])
    assert (fetched["text"], fetched["subject"], fetched["value"]) == (FOLLOWED, "read_time", "times.py")
    assert [(piece["path"], piece["quote"]) for piece in fetched["evidence"]] == [("times.py", "def read_time(text):")]
    assert fetched["history"][0]["text"] == SAID
    assert found(memory) == [] and not is_flagged(memory, claim)

    undo(memory, reply)
    assert memory.fetch(claim["id"])["text"] == SAID
    assert len(found(memory)) == 1


def test_a_followed_value_is_flagged_when_it_changes_again(memory, repository):
    claim = store(memory, "MAX_RETRIES is 3.", subject="MAX_RETRIES", relation="has_value", value="3")
    repository.commit({"parser.py": PARSER.replace("= 3", "= 5")})
    answer(memory, "follow")
    assert memory.fetch(claim["id"])["status"] == "past"

    repository.commit({"parser.py": PARSER.replace("= 3", "= 8")})
    assert found(memory)[0]["reworded"] == "MAX_RETRIES is 8."


def test_a_followed_value_leaves_the_old_one_true_in_its_time(memory, repository):
    store(memory, "MAX_RETRIES is 3.", tags=["limits"], evidence=[{"path": "parser.py", "quote": "MAX_RETRIES = 3"}])
    repository.commit({"parser.py": PARSER.replace("= 3", "= 5")})

    def holding(**when):
        return [hit["text"] for hit in memory.search("MAX_RETRIES", tags=["limits"], **when)["results"]]

    reply = answer(memory, "follow")
    assert holding()[0] == "MAX_RETRIES is 5."
    assert holding(valid_at="2025-06-01") == ["MAX_RETRIES is 3."]
    assert found(memory) == []

    undo(memory, reply)
    assert holding() == ["MAX_RETRIES is 3."]


def test_a_followed_value_may_come_back_uncommitted(memory, repository):
    store(memory, "MAX_RETRIES is 3.")
    for value in "53":
        repository.write({"parser.py": PARSER.replace("= 3", f"= {value}")})
        answer(memory, "follow")

        assert [fact["text"] for fact in memory.brief()["facts"]] == [f"MAX_RETRIES is {value}."]
        assert found(memory) == []


def test_what_is_gone_cannot_be_followed_and_ends_at_its_commit(memory, repository):
    claim = store(memory, SAID)
    commit = repository.commit({"parser.py": None})
    assert found(memory)[0]["verdicts"] == ["end", "confirm", "dismiss", "defer"]

    reply = answer(memory, "end")

    fetched = memory.fetch(claim["id"])
    assert (fetched["status"], fetched["evidence"][-1]["commit"]) == ("past", commit)
    assert fetched["valid_until"][:10] == fetched["at"][:10]
    undo(memory, reply)
    assert is_flagged(memory, claim)


def test_confirming_clears_the_label_until_the_code_changes_again(memory, repository):
    claim = store(memory, SAID)
    repository.commit({"parser.py": PARSER.replace("parse_timestamp", "read_time")})

    answer(memory, "confirm")
    assert not is_flagged(memory, claim)

    repository.commit({"parser.py": None})
    assert len(found(memory)) == 1


@pytest.mark.parametrize("verdict", ["follow", "end", "confirm"])
def test_an_agents_verdict_on_the_owners_claim_waits_for_them(memory, owner, repository, verdict):
    claim = store(owner, SAID, evidence=EVIDENCE)
    repository.commit(RENAME)

    reply = answer(memory, verdict)
    assert "change" not in reply and is_flagged(memory, claim)

    run("review", "accept", reply["proposal"])
    assert not is_flagged(memory, claim)


def test_a_verdict_is_refused_once_the_code_is_back(memory, repository):
    store(memory, SAID)
    repository.commit(RENAME)
    (finding,) = found(memory)
    repository.git("checkout", "HEAD~1")

    with pytest.raises(Refused, match="stale"):
        memory.resolve([{"id": finding["id"], "verdict": "end"}])


def test_an_unmerged_branch_is_no_finding(memory, repository):
    repository.git("checkout", "-b", "rename")
    repository.commit(RENAME)
    claim = store(memory, FOLLOWED)
    repository.git("checkout", "main")

    assert found(memory) == []
    assert "unmerged" in memory.fetch(claim["id"])["labels"]


@pytest.mark.slow
def test_show_gives_the_old_lines_beside_todays_and_dream_ends_nothing(memory, repository):
    claim = store(memory, SAID)
    secret = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"
    repository.commit(RENAME | {"times.py": RENAME["times.py"].replace("(text):", f"(text):  # {secret}")})

    run("dream")

    old, _, new = run("show", claim["id"]).stdout.partition("now: times.py")
    assert "def parse_timestamp(text):" in old and "def read_time(text):" in new
    assert secret not in new
    assert run_json("show", claim["id"])["status"] == "current"


def test_an_uncommitted_rename_can_be_followed(memory, repository):
    claim = store(memory, SAID)
    repository.write({"parser.py": PARSER.replace("parse_timestamp", "read_time")})
    answer(memory, "follow")
    assert found(memory) == []

    repository.git("restore", "parser.py")
    assert "read_time" in memory.fetch(claim["id"])["code"][0]
