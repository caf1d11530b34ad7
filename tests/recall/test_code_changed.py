"""Every read says when the code that a memory names has moved on, in the checkout that the reader works in."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from erstwhile import Memory
from erstwhile.clients.hooks import prompt, session_start
from erstwhile.clients.hooks.event import Event
from erstwhile.recall.caller_code import CallerCode
from erstwhile.system.settings import load_settings
from tests.driving import revise, run_json
from tests.recall.test_sessions import asked, keep_session, step
from tests.repositories import GitRepository

pytestmark = pytest.mark.sqlite

PARSER = '''def parse_timestamp(text):
    """Read a time as the log writes it."""
    day, _, clock = text.partition(" ")
    return day.split("-"), clock.split(":")
'''
CLAIM = "Timestamps are parsed by parse_timestamp() in parser.py."
EVIDENCE = {"path": "parser.py", "quote": "def parse_timestamp(text):"}
QUESTION = "Where are the timestamps parsed by parse_timestamp?"


def days_on(days):
    return (datetime.now(UTC) + timedelta(days=days)).strftime("%Y-%m-%d")


@pytest.fixture(autouse=True)
def _patient_searches(monkeypatch):
    """What a search finds must not depend on how busy the machine is."""
    monkeypatch.setattr("erstwhile.app.session.SEARCH_PATIENCE_SECONDS", 30)


@pytest.fixture
def shop(tmp_path):
    repository = GitRepository(tmp_path / "shop")
    repository.commit({"parser.py": PARSER, "clock.py": "def format_timestamp(at):\n    pass\n"}, when=days_on(-30))
    return repository


@pytest.fixture
def agent(shop):
    with Memory(actor="claude", project=str(shop.root)) as opened:
        yield opened


def say(agent, text=CLAIM, **more):
    return agent.remember([{"text": text, **more}])["memories"][0]["id"]


def rename(shop, when=""):
    shop.commit({"parser.py": None, "times.py": PARSER.replace("parse_timestamp", "read_time")}, when=when)


def best(agent, **more):
    return agent.search(QUESTION, **more)["results"][0]


def is_flagged(hit):
    return "code_changed" in hit.get("labels", [])


def pushed(agent, shop):
    """Return what each way of pushing gives to a new session in the checkout."""
    settings = load_settings()
    event = Event.of(settings, {"session_id": "new", "cwd": str(shop.root), "prompt": QUESTION})
    return {
        "prompt": prompt.remind(settings, event).text,
        "start": session_start.opening(settings, event).text,
        "brief": json.dumps(agent.brief()),
        "topic": json.dumps(agent.brief(QUESTION)),
    }


def test_every_read_tells_of_a_rename_until_the_old_code_is_checked_out_again(agent, shop):
    triple = {"subject": "Timestamps", "relation": "parsed_by", "object": "the parser", "valid_from": "2020"}
    id = say(agent, evidence=EVIDENCE, **triple)
    assert not is_flagged(best(agent))
    assert agent.fetch(id)["corroboration"]["count"] == 1

    rename(shop)

    for hit in (
        best(agent, kinds=["claim"]),
        best(agent, kinds=["claim"], detail="concise"),
        agent.fetch(id),
        agent.fetch("Timestamps")["links"][0],
        agent.timeline()["events"][0],
        agent.explore("Timestamps")["edges"][0],
    ):
        assert is_flagged(hit)
        assert "read_time" in " ".join(hit["code"])
    assert agent.fetch(id)["corroboration"]["count"] == 0

    shop.git("checkout", "HEAD~1")
    assert "code" not in agent.fetch(id)
    assert agent.fetch(id)["corroboration"]["count"] == 1


def test_nothing_is_pushed_without_its_label(agent, shop):
    say(agent, type="convention")
    rename(shop)

    for text in pushed(agent, shop).values():
        assert CLAIM in text
        assert "code_changed" in text
        assert "read_time" in text
    assert "In the code: " in agent.brief(markdown=True)["markdown"]


def test_what_was_not_checked_in_time_is_found_but_not_pushed(agent, shop, monkeypatch):
    say(agent)
    monkeypatch.setattr(CallerCode, "changes", lambda self, checkout, statements, at: [None for _ in statements])

    assert best(agent)["text"] == CLAIM
    assert "still being checked" in agent.search(QUESTION)["warning"]
    assert [way for way, text in pushed(agent, shop).items() if CLAIM in text] == []


def test_it_ranks_below_an_equal_that_holds(agent, shop):
    holding = say(agent, "Log times go through format_timestamp().")
    changed = say(agent, "Log times go through parse_timestamp().")
    revise(agent, holding, "coexist", others=[changed])

    def order():
        return [hit["id"] for hit in agent.search("log times go through", explain=True)["results"]]

    scores = {hit["id"]: hit["score"] for hit in agent.search("log times go through")["results"]}
    rename(shop)

    lowered = {hit["id"]: hit["score"] for hit in agent.search("log times go through")["results"]}
    assert lowered[holding] == scores[holding]
    assert lowered[changed] < scores[changed]
    assert order() == [holding, changed]
    assert [item["id"] for item in agent.brief()["facts"]] == [holding, changed]


def test_valid_at_asks_of_the_code_as_it_was_then(agent, shop):
    agent.ingest(title="A talk", messages=[{"speaker": "assistant", "text": CLAIM, "at": days_on(-20)}])
    rename(shop, when=days_on(-10))

    assert not is_flagged(best(agent, valid_at=days_on(-15)))
    assert is_flagged(best(agent, valid_at=days_on(-5)))
    assert is_flagged(best(agent))


def test_known_at_gives_the_answer_of_that_time(agent, shop):
    change = agent.remember([{"text": CLAIM}])["change"]
    shop.write({"parser.py": None})

    assert is_flagged(best(agent))
    assert not is_flagged(best(agent, known_at=change))


def test_a_worktree_is_checked_and_not_its_main_folder(agent, shop, tmp_path):
    id = say(agent)
    shop.git("worktree", "add", "-b", "tidy", str(tmp_path / "tidy"))
    rename(GitRepository(tmp_path / "tidy"))

    with Memory(project=str(tmp_path / "tidy")) as there:
        assert is_flagged(there.fetch(id))
    assert not is_flagged(agent.fetch(id))


def test_only_what_was_said_in_this_project_is_checked(agent, shop, tmp_path):
    other = GitRepository(tmp_path / "other")
    other.commit({"parser.py": PARSER}, when=days_on(-30), message="Begin")
    with Memory(project=str(other.root)) as there:
        foreign = say(there)
        foreign_global = say(there, "Always call parse_timestamp() for times.", project="global")
    own_global = say(agent, "Prefer parse_timestamp() to splitting by hand.", project="global")
    rename(shop)

    assert [id for id in (foreign, foreign_global, own_global) if is_flagged(agent.fetch(id))] == [own_global]


def test_remember_says_which_similar_claim_the_code_has_left_behind(agent, shop):
    say(agent)
    rename(shop)

    reply = agent.remember([{"text": "Timestamps are parsed by read_time() in times.py."}])

    (similar,) = reply["memories"][0]["similar"]
    assert is_flagged(similar)


def test_one_setting_turns_checking_off(agent, shop, monkeypatch):
    id = say(agent)
    rename(shop)
    monkeypatch.setenv("ERSTWHILE_CHECK_CODE", "false")

    with Memory(project=str(shop.root)) as unchecked:
        assert not is_flagged(unchecked.fetch(id))
    assert is_flagged(agent.fetch(id))


def test_a_named_project_is_not_checked_against_another_repository(agent, shop, monkeypatch):
    monkeypatch.chdir(shop.root)
    own = say(agent)
    with Memory(project="billing") as named, Memory(project=agent.fetch(own)["project"]) as same:
        foreign = say(named, "Billing reads its times with parse_timestamp().")
        shop.write({"parser.py": None})

        assert not is_flagged(named.fetch(foreign))
        assert is_flagged(named.fetch(own))
        assert is_flagged(same.fetch(own))


def test_a_digest_says_what_became_of_the_files_that_it_lists(agent, shop):
    messages = (asked("Read the times"), step("files", "edited parser.py"))
    keep_session(agent, "Parse", *messages, day=days_on(-20), project=agent.brief()["project"])
    rename(shop, when=days_on(-10))

    (session,) = agent.timeline()["sessions"]

    assert is_flagged(session)
    assert "times.py" in session["code"][0]
    assert agent.fetch(session["id"])["digest"]["code"] == session["code"]


def test_what_is_imported_into_a_folders_project_is_checked(agent, shop, tmp_path, monkeypatch):
    (tmp_path / "notes.txt").write_text(CLAIM)
    monkeypatch.chdir(shop.root)
    run_json("import", str(tmp_path / "notes.txt"), "--project", ".")
    shop.write({"parser.py": None})

    assert is_flagged(best(agent))
