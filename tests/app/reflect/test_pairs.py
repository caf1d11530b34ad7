import pytest

from erstwhile import Memory
from erstwhile.recall.state.similar import similar
from tests.driving import revise, store
from tests.writing.reviewing import labels, lives_in

PAIRS = ["duplicate_claims", "contradictions", "successions", "disputes"]
NOTE = "To release, bump the version, run the whole test suite, tag the commit and push the tag to the main remote."


def found(memory, *checks):
    return memory.reflect(checks=list(checks or PAIRS))["findings"]


def decide(memory, finding, verdict, **more):
    return memory.resolve([{"id": finding["id"], "verdict": verdict, **more}])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "second", "check"),
    [
        ("Ben waters the office plants.", "The office plants are watered by Ben.", "duplicate_claims"),
        ("The linter runs on save.", "The linter doesn't run on save.", "contradictions"),
        ("The queue holds 100 jobs.", "The queue holds 250 jobs.", "contradictions"),
        ("The retro is on Monday.", "The retro is on Friday.", "contradictions"),
        ("Ben drives a Fiat.", "Ben now drives a Volvo.", "successions"),
        ("I prefer long, detailed answers.", "Please keep your answers brief from here on.", "successions"),
    ],
)
def test_a_pair_shows_under_one_check_and_every_verdict_that_it_offers_applies(memory, first, second, check):
    store(memory, first)
    store(memory, second)

    (finding,) = found(memory)
    assert (finding["check"], [hit["text"] for hit in finding["subjects"]]) == (check, [first, second])
    for verdict in finding["verdicts"]:
        change = decide(memory, finding, verdict)["change"]
        assert [one["check"] for one in found(memory)] == ["disputes"] * (verdict == "contradict")
        revise(memory, change, "undo")
        assert found(memory) == [finding]


def test_no_pair_crosses_worlds_or_projects_or_repeats_what_the_memory_knows(memory):
    store(memory, "The tower has 9 floors.")
    store(memory, "The tower has 12 floors.", world="novel")
    store(memory, "The build takes 3 minutes.", project="one")
    store(memory, "The build takes 8 minutes.", project="two")
    memory.remember([lives_in("Lisbon", valid_from="2020"), lives_in("Porto", valid_from="2024")])
    store(memory, "The fee is 7 euros.", replaces=[store(memory, "The fee is 5 euros.")["id"]])

    assert found(memory) == []


def test_two_events_are_never_offered_a_merge(memory):
    for text in ("Ben signed the lease.", "The lease was signed by Ben."):
        store(memory, text, type="event", valid_from="2024-03-01")

    (finding,) = found(memory)
    assert "merge" not in finding["verdicts"]


def test_overlapping_values_are_a_dispute_until_one_goes(memory):
    memory.remember([lives_in(city, valid_from="2020") for city in ("Lisbon", "Porto")])
    (finding,) = found(memory)
    assert finding["check"] == "disputes"

    for verdict in ("end_first", "end_second", "retract_first"):
        change = decide(memory, finding, verdict)["change"]
        assert not any("disputed" in labels(memory, hit["id"]) for hit in finding["subjects"])
        revise(memory, change, "undo")


def test_notes_that_share_their_text_merge(memory):
    store(memory, NOTE, kind="note", title="Releasing")
    copy = store(memory, f"{NOTE} Then announce it.", kind="note", title="How to release")
    store(memory, "To roll back, deploy the tag before the last one.", kind="note", title="Rolling back")

    (finding,) = found(memory, "duplicate_notes")
    decide(memory, finding, "merge")
    assert memory.fetch(copy["id"])["status"] == "merged"


def test_names_are_paired_by_spelling_and_not_by_meaning(memory):
    names = ["Postgres", "PostgreSQL", "Acme", "Acme Inc.", "C", "C++", "C#", "2024-01-12", "2024-12-01", "Sam"]
    memory.remember([{"kind": "entity", "title": name} for name in names])
    store(memory, kind="entity", type="person", title="Sam Okoye")

    findings = found(memory, "duplicate_entities")
    assert sorted(sorted(hit["title"] for hit in one["subjects"]) for one in findings) == [
        ["Acme", "Acme Inc."],
        ["PostgreSQL", "Postgres"],
        ["Sam", "Sam Okoye"],
    ]
    memory.resolve([{"id": one["id"], "verdict": "merge"} for one in findings])
    assert found(memory, "duplicate_entities") == []


def test_a_misspelled_relation_joins_the_declared_one(memory):
    old = store(memory, **lives_in("Lisbon", valid_from="2020"))
    store(memory, **lives_in("Porto", valid_from="2024", relation="living_in"))

    (finding,) = found(memory, "duplicate_relations")
    assert finding["relations"] == ["lives_in", "living_in"]
    decide(memory, finding, "merge")
    assert memory.fetch(old["id"])["status"] == "past"


def test_a_stale_inference_is_corrected_and_returns_when_its_premise_goes(memory):
    premise = store(memory, "The disk holds 2 TB.")["id"]
    inference = store(memory, "A year of video fits.", type="inference", premises=[premise])["id"]
    assert found(memory, "stale_inferences") == []
    revise(memory, premise, "correct", text="The disk holds 1 TB.")

    decide(memory, *found(memory, "stale_inferences"), "correct", text="Half a year of video fits.")
    assert "stale" not in labels(memory, inference)

    revise(memory, premise, "retract")
    assert found(memory, "stale_inferences")[0]["verdicts"] == ["end", "retract", "dismiss", "defer"]


def test_an_inference_from_premises_that_never_held_together_is_unsound(memory):
    early = store(memory, "Ben ran the lab.", valid_from="2010", valid_until="2012")["id"]
    late = store(memory, "Cleo worked in the lab.", valid_from="2020")["id"]
    inference = store(memory, "Cleo reported to Ben.", type="inference", premises=[early, late])["id"]

    (finding,) = found(memory, "stale_inferences", "unsound_inferences")
    assert finding["check"] == "unsound_inferences"
    decide(memory, finding, "retract")
    assert memory.fetch(inference)["status"] == "retracted"


def test_values_of_two_declared_relations_do_not_contradict_each_other(memory):
    store(memory, "Freya works at Tidewater.", subject="Freya", relation="works_at", object="Tidewater")
    store(memory, "Freya works on Forecasts.", subject="Freya", relation="works_on", object="Forecasts")

    assert found(memory) == []


@pytest.mark.sqlite
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Ben plays basketball on weekends.", "Ben plays football on weekends."),
        ("Ben is allergic to cats.", "Ben is allergic to pollen."),
        ("Bump urllib3 from 2.2.1 to 2.2.2", "Bump mistune from 3.0.1 to 3.0.2"),
    ],
)
def test_two_claims_that_both_hold_are_no_finding(memory, first, second):
    store(memory, first)
    store(memory, second)

    assert found(memory) == []


@pytest.mark.sqlite
def test_two_remarks_on_one_topic_are_no_duplicates(memory):
    first = store(memory, "I have always cared deeply about teachers and their pay.")
    second = store(memory, "I have always admired our schools and wanted to help them.")

    assert found(memory, "duplicate_claims") == []
    with memory.session.space().view() as view:
        assert [one.id for one in similar(view, view.record(second["id"]))] == [first["id"]]


@pytest.mark.sqlite
def test_another_verb_for_the_same_thing_is_no_contradiction(memory):
    store(memory, "The data is hosted in Frankfurt.")
    store(memory, "The data is stored in Frankfurt.")

    assert found(memory, "contradictions") == []


@pytest.mark.sqlite
def test_without_the_pair_judge_a_close_pair_is_only_called_alike(home, monkeypatch):
    monkeypatch.setenv("ERSTWHILE_PAIR_JUDGE", "false")
    with Memory() as memory:
        store(memory, "The queue holds 100 jobs.")
        store(memory, "The queue holds 250 jobs.")
        (finding,) = found(memory)

        assert finding["check"] == "successions"
        assert finding["summary"].startswith("They are alike.")
        decide(memory, finding, "end_first")
        assert found(memory) == []


@pytest.mark.sqlite
def test_a_decision_is_offered_as_the_answer_to_an_open_question(memory):
    earlier = store(memory, "Which licence do we choose?", type="question")["id"]
    question = store(memory, "Should we move from npm to pnpm?", type="question")["id"]
    store(memory, "We will hold the retro on Fridays.", type="decision")
    decision = store(memory, "We will move to pnpm.", type="decision", fields={"answers": earlier})["id"]

    (finding,) = found(memory, "answered_questions", *PAIRS)
    assert [hit["id"] for hit in finding["subjects"]] == [question, decision]
    change = decide(memory, finding, "answer")["change"]
    assert "open" not in memory.brief()
    assert found(memory, "answered_questions", *PAIRS) == []

    revise(memory, change, "undo")
    assert [line["id"] for line in memory.brief()["open"]] == [question]
