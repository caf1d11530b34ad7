import pytest

from erstwhile import Memory
from erstwhile.cli.options import owners_memory
from erstwhile.model.errors import NotFound, Refused
from tests.cli.review_json import JsonReview
from tests.driving import agent, revise, run, run_json, store

pytestmark = pytest.mark.slow_on_postgres


@pytest.fixture
def owner():
    with owners_memory(actor="me") as opened:
        yield opened


@pytest.fixture
def reviewing(owner):
    return JsonReview(owner.session)


@pytest.fixture
def cursor():
    with Memory(actor="cursor") as opened:
        yield opened


def decide(memory, text, **more):
    return memory.remember([{"text": text}], **more)["change"]


def listed(memory, **asked):
    ids = [change["id"] for change in memory.log(**asked)["changes"]]
    assert ids == [change["id"] for change in memory.timeline(view="changes", **asked)["changes"]]
    return ids


def roster(reviewing):
    return {judge["name"]: judge for judge in reviewing.judges()["judges"]}


def test_the_list_has_counts_models_and_agreement(memory, cursor):
    first, second = decide(memory, "Tabs are wide.", model="gpt-9"), decide(memory, "Lunch is at noon.")
    cursor.resolve([{"id": first, "verdict": "agree"}])
    run("resolve", second, "dissent", "--reason", "It is at one.", "--actor", "me")
    with Memory(actor="codex", mode="inbox") as codex:
        store(codex, "Skip the tests.")

    judges = {judge["name"]: judge for judge in run_json("judges", "list")["judges"]}

    assert (judges["tester"]["changes"], judges["tester"]["unverified_models"]) == (2, ["gpt-9"])
    assert judges["tester"]["verdicts_received"] == {"agree": 1, "dissent": 1}
    assert judges["cursor"]["verdicts_given"] == {"agree": 1}
    assert judges["codex"]["proposals"] == {"waiting": 1}
    assert "1 agree, 1 dissent" in run("judges", "list").stdout
    log = run("log", "--by", "tester").stdout
    assert "dissent by me: It is at one." in log and "model, unverified: gpt-9" in log


def test_a_space_can_require_an_approved_judge(memory):
    assert "No agent can write" in run("judges", "require").stdout
    with pytest.raises(Refused, match="approved"):
        store(memory, "Tabs are wide.")

    assert "check the spelling" in run("judges", "approve", "tester").stdout
    store(memory, "Tabs are wide.")

    revoked = run_json("judges", "revoke", "Tester")["change"]
    with pytest.raises(Refused, match="approved"):
        store(memory, "Lunch is at noon.")
    run("undo", revoked)
    store(memory, "Lunch is at noon.")

    run("judges", "revoke", "tester")
    run("judges", "require", "--off")
    store(memory, "Tea is at four.")


def test_renamed_and_folded_judges_go_by_one_name_until_that_is_undone(memory, cursor, owner, reviewing):
    mine, theirs = decide(memory, "Tabs are wide."), decide(cursor, "Lunch is at noon.")
    reviewing.approve_judges(["tester"])

    run("judges", "rename", "tester", "Claude")
    folded = run_json("judges", "fold", "cursor", "tester")

    assert (folded["judge"], folded["approved"]) == ("Claude", True)
    assert {hit["by"] for hit in memory.search()["results"]} == {"Claude"}
    assert listed(memory, by="claude") == listed(memory, by="cursor") == [theirs, mine]
    assert {change["by"] for change in memory.log(by="tester")["changes"]} == {"Claude"}
    assert reviewing.listing("unreviewed", by="Claude")["total"] == 2
    assert roster(reviewing)["Claude"]["changes"] == 2

    revise(owner, folded["change"], "undo")
    assert listed(memory, by="Claude") == [mine] and not roster(reviewing)["cursor"]["approved"]
    reviewing.rename_judge("Claude", "tester")
    assert roster(reviewing)["tester"]["approved"] and roster(reviewing)["tester"]["also"] == ["Claude"]


def test_folds_that_are_undone_out_of_order_still_give_one_name(memory, cursor, owner, reviewing):
    decide(memory, "Tabs are wide."), decide(cursor, "Lunch is at noon.")
    undone = revise(owner, reviewing.fold_judges(["cursor"], "tester")["change"], "undo")
    reviewing.fold_judges(["tester"], "cursor")
    revise(owner, undone["change"], "undo")

    assert len({hit["by"] for hit in memory.search()["results"]}) == 1


def test_a_mistaken_name_is_refused(memory, cursor, reviewing):
    decide(memory, "Tabs are wide."), decide(cursor, "Lunch is at noon.")

    with pytest.raises(Refused, match="fold"):
        reviewing.rename_judge("tester", "Cursor")
    with pytest.raises(Refused, match="itself"):
        reviewing.fold_judges(["tester"], "Tester")
    with pytest.raises(Refused):
        reviewing.rename_judge("tester", " ")
    with pytest.raises(NotFound, match="tester"):
        memory.log(by="testr")
    with pytest.raises(Refused, match="`view` changes"):
        memory.timeline(by="tester")


@pytest.mark.slow
@pytest.mark.anyio
async def test_the_least_certain_come_first_and_the_unrated_last(memory):
    sure, unrated, none, old, new = (
        decide(memory, f"Fact {place}.", certainty=certainty) for place, certainty in enumerate([1, None, 0, 0.5, 0.5])
    )

    assert listed(memory, order="least_certain") == [none, new, old, sure, unrated]
    async with agent() as client:
        page = await client.call("timeline", view="changes", order="least_certain", unreviewed=True, limit=2, offset=2)
    assert [change["id"] for change in page["changes"]] == [old, sure] and page["next_offset"] == 4


def test_a_change_is_unreviewed_until_it_is_judged_or_wholly_approved(memory, cursor, owner, reviewing):
    store(owner, "Tea is at four.")
    judged, repeated = decide(memory, "Tabs are wide."), decide(memory, "Tea is at four.")
    both = memory.remember([{"text": "Lunch is at noon.", "about": ["Lunch"]}, {"text": "We deploy daily."}])
    assert listed(memory, unreviewed=True) == [both["change"], repeated, judged]

    cursor.resolve([{"id": judged, "verdict": "agree"}])
    reviewing.decide("approve", [both["memories"][0]["id"]])
    assert listed(memory, unreviewed=True) == [both["change"], repeated]

    reviewing.decide("approve", [both["memories"][1]["id"]])
    assert listed(memory, unreviewed=True) == [repeated]
    assert listed(memory, unreviewed=True, known_at=both["change"]) == [both["change"], repeated, judged]

    reviewing.fold_judges(["cursor"], "tester")
    assert listed(memory, unreviewed=True) == [repeated, judged]


def test_an_agent_cannot_judge_itself_by_way_of_a_proposal(memory):
    own = decide(memory, "Tabs are wide.")

    with Memory(actor="tester", mode="inbox") as inbox, pytest.raises(Refused, match="your own decision"):
        inbox.resolve([{"id": own, "verdict": "agree"}])
