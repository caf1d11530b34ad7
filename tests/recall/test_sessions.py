"""Digests, the turns around a passage, a period's work, and imported commits."""

import os
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from erstwhile.cli.options import owners_session
from erstwhile.files.importer.report import Report
from erstwhile.files.importer.run import Import
from erstwhile.files.importer.save import ImportWriter
from erstwhile.files.readers.commits import repository_of
from erstwhile.model.errors import Refused
from erstwhile.model.imports import Part, SourceText
from erstwhile.model.time.dates import SECOND, parse_moment
from tests.driving import run

DAY = "2026-03-02"


def asked(text):
    return {"text": text, "speaker": "user"}


def step(kind, text, outcome=""):
    return {"text": text, "speaker": "assistant", "step": kind, "outcome": outcome}


def answered(text):
    return step("", text)


def keep_session(memory, title, *messages, day=DAY, project="shop"):
    """Store a session that begins at ten, and return its id and those of its passages."""
    start = parse_moment(f"{day}T10:00:00Z").earliest
    parts = [Part(**message, at=start + n * SECOND, origin=f"{title}:{n}") for n, message in enumerate(messages)]
    text = SourceText(title, "conversation", title, parts, start, fields={"session": title, "branch": "retry"})
    with owners_session() as session:
        ImportWriter(session.change_context("import"), Report(), None, False).write_source(
            session.space(), text, project
        )
    source = memory.fetch(title)
    return source["id"], [passage["id"] for passage in source["passages"]]


def git(folder, *arguments, at=f"{DAY}T10:00:30Z"):
    identity = ["-c", "user.name=Ana", "-c", "user.email=ana@example.com", "-c", "commit.gpgsign=false"]
    environment = {"PATH": os.environ["PATH"], "GIT_AUTHOR_DATE": at}
    done = subprocess.run(
        ["git", "-C", folder, *identity, *arguments], env=environment, capture_output=True, check=True
    )
    return done.stdout.decode().strip()


def commit(folder, name, message, **when):
    (folder / name).write_text(message)
    git(folder, "add", "--all")
    git(folder, "commit", "-m", message, **when)
    return git(folder, "rev-parse", "--short", "HEAD")


def import_commits(folder):
    with owners_session() as session:
        job = Import(session.settings, session.change_context("import"), "shop")
        return job.run([repository_of(folder)]).as_reply()


@pytest.fixture
def repository(tmp_path):
    folder = tmp_path / "--my shop"
    folder.mkdir()
    git(folder, "init")
    return folder


FAILING = step("command", "$ make test\n! retry_test.go:9: timeout", "failed")


def test_a_digest_says_what_was_changed_and_what_is_open(memory):
    id, passages = keep_session(
        memory,
        "Retries",
        asked("Add retries"),
        step("todo", "- [ ] Write it\n- [ ] Test it"),
        step("files", "created a.go\nedited b.go"),
        step("files", "edited b.go"),
        step("commit", "commit abc1234: Add retries\n\nThree of them."),
        step("todo", "- [x] Write it\n- [ ] Test it"),
        answered("Added."),
    )

    assert memory.fetch(id)["digest"] == {
        "branch": "retry",
        "ended": "answered",
        "files": ["b.go", "a.go"],
        "commits": [{"id": passages[4], "hash": "abc1234", "subject": "Add retries"}],
        "open": ["Test it"],
    }


@pytest.mark.parametrize(
    ("last", "ended"),
    [
        ([FAILING], "failed"),
        ([FAILING, answered("It times out.")], "answered"),
        ([FAILING, step("command", "$ make test", "ok")], "interrupted"),
        ([FAILING, answered("It times out."), asked("Fix it")], "interrupted"),
    ],
)
def test_a_digest_says_how_the_session_ended(memory, last, ended):
    id, _ = keep_session(memory, "Retries", asked("Run the tests"), *last)

    assert memory.fetch(id)["digest"]["ended"] == ended


def test_a_passage_comes_with_the_turns_around_it_and_their_steps_folded(memory):
    turns = [[asked(f"Question {n}"), answered(f"Answer {n}")] for n in range(5)]
    turns[2][1:1] = [FAILING] * 3
    _, passages = keep_session(memory, "Retries", *(message for turn in turns for message in turn))

    reply = memory.fetch(passages[8])

    assert reply["text"] == "Answer 2"
    before = [entry["text"] for entry in reply["before"]]
    assert before == ["Question 1", "Answer 1", "Question 2", "$ make test (failed) (3 times)"]
    assert reply["before"][-1]["labels"] == ["untrusted"]
    assert [entry["text"] for entry in reply["after"]] == ["Question 3", "Answer 3"]
    assert "before" not in memory.fetch(passages[8], around=0)
    tight = memory.fetch(passages[8], max_chars=200)
    assert tight["more_around"]
    assert [entry["text"] for entry in tight["before"] + tight["after"]] == ["Question 2", "Question 3", "Answer 3"]


def test_a_model_gets_a_long_sessions_digest_without_all_its_transcript(memory):
    id, _ = keep_session(memory, "Retries", asked("Explain"), answered("It backs off. " * 1_000))

    assert memory.fetch(id, detail="concise")["next_offset"] == 4_000
    assert "next_offset" not in memory.fetch(id, detail="concise", max_chars=20_000)
    assert "next_offset" not in memory.fetch(id)


def test_a_missing_id_does_not_fail_the_others(memory):
    _, passages = keep_session(memory, "Retries", asked("Add retries"), answered("Added."))

    reply = memory.fetch(ids=[passages[1], "Nobody", passages[0]])

    assert [result["text"] for result in reply["results"]] == ["Added.", "Add retries"]
    assert [missing["id"] for missing in reply["missing"]] == ["Nobody"]
    with pytest.raises(Refused, match="Give `id`"):
        memory.fetch()


def test_the_timeline_lists_last_weeks_sessions(memory):
    today = datetime.now(UTC).date()
    for title, days in [("Old", 21), ("Recent", 7), ("New", 0)]:
        keep_session(memory, title, asked(title), FAILING, day=today - timedelta(days=days))

    (session,) = memory.timeline(after="last week", before="this week")["sessions"]

    assert (session["title"], session["ended"], session["labels"]) == ("Recent", "failed", ["untrusted"])
    assert [session["title"] for session in memory.timeline(offset=1)["sessions"]] == ["Recent", "Old"]


def test_commits_are_imported_once_even_after_a_rebase(memory, repository):
    assert import_commits(repository)["passages"] == 0
    commit(repository, "caf\u00e9 menu.txt", "Add the menu\n\nIt used ghp_" + "a1B2c3" * 6)
    import_commits(repository)
    git(repository, "-c", "committer.name=Bo", "commit", "--amend", "--no-edit")
    commit(repository, "b.txt", "Add prices", at="2026-04-01T08:00:00Z")
    import_commits(repository)

    first, second = memory.timeline(after="2026")["commits"]

    assert (first["subject"], first["by"], first["at"]) == ("Add the menu", "Ana", f"{DAY}T10:00:30Z")
    assert second["subject"] == "Add prices"
    fetched = memory.fetch(first["id"])
    assert fetched["files"] == ["caf\u00e9 menu.txt"]
    assert "ghp_" not in fetched["text"]


def test_a_linked_worktree_gains_its_new_commits(repository, tmp_path):
    commit(repository, "a.txt", "One")
    git(repository, "worktree", "add", tmp_path / "side")
    import_commits(tmp_path / "side")
    commit(tmp_path / "side", "b.txt", "Two")

    assert import_commits(tmp_path / "side")["passages"] == 2


def test_a_route_keeps_a_repositorys_commits_out(home, repository):
    commit(repository, "a.txt", "One")
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text(f"[[routes]]\nfolder = '{repository}'\nspace = 'ignore'\n")

    assert import_commits(repository)["passages"] == 0


def test_a_commit_is_tied_to_its_session_by_hash_or_by_subject_and_time(memory, repository):
    hash = commit(repository, "a.txt", "Reworded since")
    commit(repository, "b.txt", "Add prices")
    commit(repository, "c.txt", "Add prices", at=f"{DAY}T18:00:00Z")
    import_commits(repository)
    made = [step("commit", f"commit {hash}: Add the menu"), step("commit", "commit 0000000: Add prices")]
    session, passages = keep_session(memory, "Menu", asked("Commit it"), *made)

    commits = memory.timeline(after=DAY)["commits"]

    assert [commit.get("session") for commit in commits] == [session, session, None]
    assert memory.fetch(commits[1]["id"])["same_commit"]["id"] == passages[2]
    assert memory.fetch(passages[1])["same_commit"]["id"] == commits[0]["id"]


@pytest.mark.slow
def test_the_terminal_shows_the_work(memory, repository):
    commit(repository, "a.txt", "Add the menu")
    id, passages = keep_session(memory, "Retries", asked("Run the tests"), FAILING)

    run("import", "--commits", "--no-embed", cwd=repository)

    listed = run("timeline").stdout
    assert "ended: on a failing command" in listed
    assert "Add the menu" in listed
    shown = run("show", id, passages[0]).stdout
    assert "branch: retry" in shown
    assert "assistant, command, failed" in shown


def test_a_first_import_of_commits_reaches_the_folders_brief(home, repository):
    commit(repository, "a.txt", "Add the menu")
    assert not home.exists()

    run("import", "--commits", "--no-embed", cwd=repository)

    assert "Add the menu" in run("brief", cwd=repository).stdout


def test_a_concise_fetch_keeps_little_around_a_passage_but_what_is_next_to_it(memory):
    talk = [message for n in range(8) for message in (asked(f"Ask {n} " * 99), answered(f"Answer {n} " * 99))]
    refused = step("finding", "Proposed, and turned down: $ git push")
    _, passages = keep_session(memory, "Push", *talk, refused, asked("not yet") | {"step": "rejection"}, *talk)
    rejection = next(id for id in passages if memory.fetch(id, around=0)["text"] == "not yet")

    fetched = memory.fetch(rejection, around=5, detail="concise")

    assert fetched["before"][-1]["text"] == refused["text"]
    assert len(str(fetched)) < 5_000 < len(str(memory.fetch(rejection, around=5, detail="concise", max_chars=20_000)))


def test_the_hand_off_has_a_recent_session_that_broke_off(memory):
    keep_session(memory, "Broken off", asked("Rename the basket"), step("files", "edited basket.py"))
    for day in (3, 4, 5):
        keep_session(memory, f"Day {day}", asked("Tidy up"), answered("Done."), day=f"2026-03-0{day}")

    conversations = memory.brief(project="shop")["conversations"]

    assert [conversation["title"] for conversation in conversations] == ["Day 5", "Day 4", "Broken off"]
    assert conversations[2]["ended"] == "interrupted"


def test_a_concise_timeline_covers_a_busy_period_in_short_entries(memory):
    for number in range(25):
        keep_session(memory, f"Task {number}", asked("Go"), step("files", f"edited src/shop/part_{number}.py"))

    overview = memory.timeline(after=DAY, detail="concise", max_chars=3_000)
    page = memory.timeline(after=DAY, detail="concise", limit=2)

    assert len(overview["sessions"]) == overview["total_sessions"] == 25
    assert "next_offset" not in overview
    assert (page["total_sessions"], page["next_offset"]) == (25, 2)
    assert page["sessions"][0]["files"]


def test_the_timeline_of_a_file_has_the_sessions_and_commits_that_changed_it(memory, repository):
    for name, message in [("a.txt", "One"), ("cart.py", "Add the cart"), ("old_cart.py", "Two")]:
        commit(repository, name, message)
    import_commits(repository)
    keep_session(memory, "Cart", asked("Go"), step("files", "edited b.py\nedited src/cart.py"))
    keep_session(memory, "Other", asked("Leave cart.py"), step("files", "edited src/old_cart.py"))

    story = memory.timeline(about="cart.py")

    assert [session["title"] for session in story["sessions"]] == ["Cart"]
    assert [commit["subject"] for commit in story["commits"]] == ["Add the cart"]
    assert "sessions" not in memory.timeline(about="cart.py", after="2026-04")
    with pytest.raises(Refused, match="Nothing is named"):
        memory.timeline(about="art.py")
