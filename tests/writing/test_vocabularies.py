import pytest

from erstwhile import Refused
from tests.driving import revise, store

pytestmark = pytest.mark.slow_on_postgres

SIGNAL = {"context": "At the retro.", "how_observed": "reported", "confidence": "high", "perceived_impact": "low"}


def fields_of(memory, stored):
    return memory.fetch(stored["id"]).get("fields", {})


def claims(memory):
    return {hit["text"] for hit in memory.search(limit=100)["results"] if hit["kind"] == "claim"}


def signal(memory, **fields):
    return store(memory, "Reviews wait three days.", type="signal", confidence=0.8, fields=SIGNAL | fields)


@pytest.mark.parametrize(("type", "kind"), [("lesson", "note"), ("Person", "entity"), ("signal", "source")])
def test_a_type_brings_its_kind(memory, type, kind):
    assert memory.fetch(store(memory, "Ana", type=type)["id"])["kind"] == kind


def test_a_type_in_the_wrong_kind_is_refused(memory):
    with pytest.raises(Refused, match="signal is of kind source, not claim"):
        store(memory, "Reviews are slow.", type="signal", kind="claim")


def test_declared_fields_get_one_spelling_and_others_are_kept(memory):
    given = {"Category": "API", "antiTrigger": "Reads", "Scope": "Library", "My Own": "As Typed"}
    lesson = store(memory, "Retry only idempotent calls.", type="lesson", fields=given)

    expected = {"category": "api", "anti_trigger": "Reads", "scope": "framework", "My Own": "As Typed"}
    assert fields_of(memory, lesson) == expected


@pytest.mark.parametrize(
    ("type", "fields", "allowed"),
    [
        ("lesson", {"durability": "forever"}, "one of permanent, workaround, hypothesis"),
        ("need", {"lifecycle_state": ["open"]}, "one of open, under_review"),
        ("constraint", {}, "requires `fields.constraint_type`. Give one of understanding"),
        ("agent", {"capacity": -1}, "a number, at least 0"),
        ("agent", {"capacity": "NaN"}, "a number"),
        ("agent", {"is_root": "perhaps"}, "true or false"),
        ("timeline", {"now": "03/04/2025"}, "unambiguous date"),
        ("signal", {"observer": 7}, "takes a name or an id"),
        ("outcome", {"decision": "the one about Redis"}, "give its id"),
    ],
)
def test_a_refusal_says_what_is_allowed(memory, type, fields, allowed):
    with pytest.raises(Refused, match=allowed):
        store(memory, "Something", type=type, fields=fields)
    assert memory.status()["counts"]["change"] == 0


def test_an_amendment_may_spell_a_field_another_way(memory):
    lesson = store(memory, "Retry only idempotent calls.", type="lesson", fields={"anti_trigger": "Reads"})
    revise(memory, lesson["id"], "amend", fields={"antiTrigger": "Writes"})

    assert fields_of(memory, lesson) == {"anti_trigger": "Writes"}


def test_naming_a_resolved_need_again_does_not_reopen_it(memory):
    need = store(memory, "Faster reviews", type="need")
    assert fields_of(memory, need) == {"lifecycle_state": "open"}

    revise(memory, need["id"], "amend", fields={"Lifecycle State": "Resolved"})
    store(memory, "Faster reviews", type="need")

    assert fields_of(memory, need) == {"lifecycle_state": "resolved"}


def test_endpoints_are_enforced_but_everyday_words_stay_free(memory):
    for title, type in [("Ana", "person"), ("Reviewer", "role"), ("Sleep", "need"), ("Bike", "object")]:
        store(memory, title, type=type)

    store(memory, "Ana is the reviewer.", subject="Ana", relation="fills", object="Reviewer")
    store(memory, "Ben is the reviewer.", subject="Ben", relation="fills", object="Reviewer")
    store(memory, "Ana owns a bike.", subject="Ana", relation="owns", object="Bike")
    store(memory, "The bike needs oil.", subject="Bike", relation="requires", value="oil")
    store(memory, "Ana set the need off.", subject="Sleep", relation="triggered_by", object="Ana")

    with pytest.raises(Refused, match=r"fills goes from agent or .* to role; this goes from role to person"):
        store(memory, "Backwards.", subject="Reviewer", relation="fills", object="Ana")
    with pytest.raises(Refused, match="this goes from need to person"):
        store(memory, "Sleep owns Ana.", subject="Sleep", relation="owns", object="Ana")


def test_one_call_stores_a_signal_with_its_edges_and_one_undo_takes_all_back(memory):
    stored = signal(memory, observer="Ana", target=["Reviewer"], session="March review")

    assert claims(memory) == {
        '"Reviews wait three days" was observed by Ana.',
        '"Reviews wait three days" is a signal about Reviewer.',
        '"Reviews wait three days" came up in March review.',
    }
    undone = revise(memory, stored["change"], "undo")
    assert memory.search()["results"] == []

    revise(memory, undone["change"], "undo")
    assert memory.fetch(stored["id"])["text"] == "Reviews wait three days."


def test_one_call_opens_a_session(memory):
    participants = ["Ben", {"name": "Ana", "role_in_session": "chair"}]
    fields = {"participants": participants, "scope": "Reviewer", "triggers": [signal(memory)["id"]]}
    session = store(memory, title="April review", type="session", fields=fields)

    assert fields_of(memory, session)["status"] == "active"
    assert claims(memory) == {
        "Ben participates in April review.",
        "Ana participates in April review.",
        "April review is scoped to Reviewer.",
        'April review was triggered by "Reviews wait three days".',
    }


def test_an_observation_serves_as_a_signals_text(memory):
    stored = store(memory, type="signal", fields={"observation": "The build is red."})
    assert memory.fetch(stored["id"])["text"] == "The build is red."


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [
        {"fields": {"context": "Elsewhere."}},
        {"fields": {"How Observed": "inferred"}},
        {"fields": {"confidence": "low"}},
        {"fields": {"perceived_impact": None}},
        {"fields": {"observation": "Reviews are quick."}},
        {"confidence": 0.1},
        {"type": "document"},
    ],
)
def test_what_was_observed_never_changes(memory, change):
    stored = signal(memory)
    before = memory.fetch(stored["id"])

    with pytest.raises(Refused, match="can never change"):
        revise(memory, stored["id"], "amend", **change)
    with pytest.raises(Refused, match="verbatim"):
        revise(memory, stored["id"], "correct", text="Reviews are quick.")

    assert memory.fetch(stored["id"]) == before


def test_a_signal_can_be_processed_and_retracted(memory):
    stored = signal(memory)

    revise(memory, stored["id"], "amend", fields={"status": "Under review", "system_interpretation": "Too few hands."})
    assert fields_of(memory, stored)["status"] == "under_review"
    assert revise(memory, stored["id"], "retract")["status"] == "retracted"


def test_an_agent_describes_a_relation_for_the_others(memory):
    store(memory, "The service whose alerts go to this person.", type="relation", title="On call for")

    described = memory.status()["vocabulary"]["described"]
    assert described == {"on_call_for": "The service whose alerts go to this person."}
