"""Searching the steps of coding sessions."""

from dataclasses import replace

import pytest

from erstwhile.model.imports import Part, SourceText
from erstwhile.model.replies import compact
from erstwhile.model.steps import Command
from erstwhile.model.time.dates import DAY, SECOND
from erstwhile.writing.commit import commit
from erstwhile.writing.ingest import keep
from tests.recall.talking import open_session
from tests.recall.test_statements import counted_search, tally  # noqa: F401


def prompt(text):
    return Part(text, speaker="user")


def answer(text):
    return Part(text, speaker="assistant")


def ran(line, *errors):
    outcome = "failed" if errors else "ok"
    return Part(Command(line, errors).as_text(), speaker="assistant", step="command", outcome=outcome)


def edited(*paths):
    return Part("\n".join(f"edited {path}" for path in paths), speaker="assistant", step="files")


@pytest.fixture
def work(memory):
    """Store a session of these parts, a day after the one before it."""
    stored = []

    def store(*parts, type="conversation"):
        name = f"session {len(stored)}"
        start = (20_000 + len(stored)) * DAY
        timed = [replace(part, origin=f"{name}:{n}", at=start + n * SECOND) for n, part in enumerate(parts)]
        source = SourceText(origin=name, type=type, title=name, parts=timed, at=start)
        session = open_session()
        commit(session.space(), session.change_context("ingest"), lambda draft: keep(draft, source, "global"))
        session.close()
        stored.append(name)

    return store


def texts(hits):
    return [hit["text"] for hit in hits]


def test_the_runs_of_a_command_are_one_hit_and_leave_room_for_a_decision(memory, work):
    line = "pytest tests/test_cart.py"
    decision = "We decided that tests/test_cart.py must run under pytest without the network."
    work(prompt("Mend the cart."), *[ran(line)] * 450, answer(decision))
    work(prompt("Once more."), *[ran(line, f"FAILED in {n} s") for n in range(50)], ran(f"{line} -x"))

    hits = memory.search(line, limit=3)["results"]

    assert {hit["text"]: hit.get("runs") for hit in hits} == {f"$ {line}": 500, f"$ {line} -x": None, decision: None}


def test_an_error_leads_to_its_fix_even_with_other_flags_and_in_a_later_turn(memory, work):
    work(
        prompt("Run the tests."),
        ran("cd api && go test ./...", "undefined: NewLedger"),
        ran("go vet ./..."),
        answer("They don't compile."),
        prompt("Mend them."),
        edited("api/books.go"),
        ran("CGO_ENABLED=0 go test -run Books ./api | tail -5"),
        ran("git status"),
        answer("The constructor had been renamed."),
    )

    hit = memory.search("undefined: NewLedger")["results"][0]

    assert (hit["step"], hit["outcome"], hit["labels"]) == ("command", "failed", ["untrusted"])
    assert texts(hit["then"]) == [
        "$ go vet ./...",
        "edited api/books.go",
        "$ CGO_ENABLED=0 go test -run Books ./api | tail -5",
        "The constructor had been renamed.",
    ]


def test_a_command_that_never_succeeded_leads_to_what_replaced_it(memory, work):
    work(prompt("Install it."), ran("yarn add zod", "yarn: not found"), ran("pnpm add zod"), answer("Added."))

    assert texts(memory.search("yarn: not found")["results"][0]["then"]) == ["$ pnpm add zod", "Added."]


def test_a_hit_names_the_files_of_its_turn_and_where_the_matter_came_back(memory, work):
    work(
        prompt("Go on."),
        edited("retry.py", "docs/retry.md"),
        answer("The upload retry limit is three."),
        prompt("Rename the logo."),
        edited("logo.svg"),
        answer("Renamed."),
        prompt("That was too few."),
        answer("The upload retry limit is now five."),
    )

    hits = {hit["text"]: hit for hit in memory.search("upload retry limit")["results"]}

    early = hits["The upload retry limit is three."]
    assert early["files"] == ["retry.py", "docs/retry.md"]
    assert texts(early["later"]) == ["The upload retry limit is now five."]
    assert "later" not in hits["The upload retry limit is now five."]


@pytest.mark.parametrize("path", ["cart.py", "src/shop/cart.py", "./src/shop/", "/home/me/app/src/shop/cart.py"])
def test_the_story_of_a_file_is_the_turns_and_commits_that_changed_it(memory, work, path):
    work(prompt("Add a discount."), edited("src/shop/cart.py"), answer("The discount is ten percent."))
    work(prompt("Test the discount."), edited("tests/test_cart.py"), answer("The discount is tested."))
    commits = [Part("commit 1a2b3c4: Round the discount", step="commit"), edited("src/shop/cart.py")]
    work(*commits, Part("commit 5d6e7f8: Describe the discount", step="commit"), edited("README.md"), type="commits")

    story = memory.search(paths=[path])["results"]
    found = memory.search("discount", paths=[path])["results"]

    assert [texts(hit["before"]) for hit in story] == [["commit 1a2b3c4: Round the discount"], ["Add a discount."]]
    assert texts(story[1]["then"]) == ["The discount is ten percent."]
    assert {text for text in texts(found) if "discount" in text} == {
        "Add a discount.",
        "The discount is ten percent.",
        "commit 1a2b3c4: Round the discount",
    }


def test_a_path_finds_a_fact_that_names_it(memory):
    memory.remember([{"text": "Never edit src/gen/api.ts by hand."}, {"text": "The api is generated."}])

    assert texts(memory.search(paths=["gen/api.ts"])["results"]) == ["Never edit src/gen/api.ts by hand."]
    assert memory.search(paths=["*"])["results"] == []


def test_each_hit_has_its_best_score_under_any_wording(memory):
    memory.remember(
        [{"text": "Invoices go out on Fridays."}, {"text": "The kiln is fired at dawn."}, {"text": "Parking is free."}]
    )
    wordings = ["when are invoices sent", "kiln firing"]
    best = [memory.search(wording)["results"][0] for wording in wordings]

    hits = memory.search(wordings[0], wordings=wordings[1:])["results"]

    assert {(hit["id"], hit["score"]) for hit in hits[:2]} == {(hit["id"], hit["score"]) for hit in best}
    assert len({hit["id"] for hit in hits}) == len(hits)
    assert memory.search(wordings=wordings)["results"] == hits


def test_a_concise_search_gives_the_best_hits_whole_and_little_for_no_answer(memory, work):
    reports = [f"Backup {n} is encrypted. " + "It is copied to the second site each night. " * 18 for n in range(10)]
    for report in reports:
        work(answer(report))

    found = memory.search("encrypted backup", detail="concise")
    missed = memory.search("Who won the chess olympiad?", detail="concise")

    assert set(texts(found["results"])) < {report.strip() for report in reports}
    assert found["next_offset"] == len(found["results"]) > 3
    assert len(memory.search("encrypted backup", detail="concise", limit=20)["results"]) == 10
    assert "weak" in missed
    assert len(compact(missed)) < 1_500


def test_the_usual_command_beats_a_one_off_and_a_rule_beats_both(memory, work):
    work(prompt("Check it."), *[ran("make integration tests")] * 20, ran("tox integration tests"))
    rule = "Run the integration tests with make, and never on the shared database."
    memory.remember([{"text": rule, "type": "decision"}])

    hits = memory.search("How do we run the integration tests?")["results"]

    assert texts(hits[:3]) == [rule, "$ make integration tests", "$ tox integration tests"]


def test_a_hit_brings_the_rest_of_its_message_and_what_the_user_rejected(memory, work):
    plan = "Cache the thumbnails in Redis. " + "Each is small. " * 50 + "\n\n" + "They expire after an hour. " * 25
    rejection = Part("No new services, please.", speaker="user", step="rejection")
    work(prompt("Speed it up."), Part(plan, speaker="assistant", step="plan"), rejection)

    hit = memory.search("thumbnails in Redis", detail="concise")["results"][0]

    assert hit["continued"][0]["text"].endswith("They expire after an hour.")
    assert texts(hit["then"]) == ["No new services, please."]


def test_a_search_of_sessions_takes_few_statements_however_many_hits(memory, work, tally):  # noqa: F811
    for n in range(10):
        line = f"make cart{n}"
        work(
            prompt(f"Mend cart {n}."), ran(line, "cart broke"), edited("cart.py"), ran(line), answer(f"Cart {n} runs.")
        )

    counts = []
    for limit in (10, 30):
        assert len(counted_search(memory, tally, "cart broke", limit)) == limit
        counts.append(tally.statements)

    assert max(counts) <= 20
