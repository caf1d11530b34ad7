"""The old never arrives alone: not across projects, not as the turn that it was said in, not under a budget."""

import json
from contextlib import closing

import pytest

from erstwhile import Memory
from erstwhile.clients.hooks.capture import tie_in
from erstwhile.model.records import Author, Passage
from erstwhile.system.settings import load_settings
from erstwhile.writing.commit import ChangeContext
from erstwhile.writing.spaces import open_space
from tests.driving import revise, run, store
from tests.recall.pushed import EVERY_WAY, having, pushed, say

pytestmark = pytest.mark.slow_on_postgres

PORT = "Which port does the billing API run on?"


def port(project, subject, number, **more):
    text = more.pop("text", f"{subject} runs on port {number}")
    return say(project, text, subject=subject, relation="runs_on_port", value=number, **more)


def home(project, city, since):
    return say(project, f"Ana lives in {city}", subject="Ana", relation="lives_in", object=city, valid_from=since)


@pytest.fixture
def tied(owner):
    """A claim that was made in a turn, which does not cite it."""
    turns = [("user", "Note that the billing API runs on port 8080"), ("assistant", "The billing API is on port 8080.")]
    messages = [{"speaker": speaker, "text": text, "id": speaker} for speaker, text in turns]
    source = owner.ingest(messages=messages, project="shop")["source"]
    claim = port("shop", "Billing API", "8080")
    space = open_space(load_settings(), "default")
    with closing(space.database):
        with space.view() as view:
            turn = view.ledger.rows(Passage, view.position, record=source)[0].origin
        tie_in(space, ChangeContext(Author("claude-code", "hook", "import"), "tie"), {claim["change"]: {"turn": turn}})
    return claim["id"]


@pytest.mark.slow
@pytest.mark.parametrize("fate", ["succeeded", "corrected", "ended", "retracted"])
def test_a_turn_shares_the_fate_of_the_claim_made_in_it(memory, tied, fate):
    assert not any("labels" in hit for hit in memory.search(PORT, kinds=["passage"])["results"])
    if fate == "succeeded":
        port("shop", "Billing API", "9443", text="Billing moved to 9443")
    elif fate == "corrected":
        revise(memory, tied, "correct", text="Billing API runs on port 9443", value="9443")
    else:
        revise(memory, tied, fate.removesuffix("ed"))

    turns = memory.search(PORT, kinds=["passage"])["results"]
    given = pushed("shop", PORT)

    assert [(hit["status"], hit["labels"]) for hit in turns] == [("past", ["outdated"])] * 2
    assert "8080" not in given["prompt"]
    if fate in ("succeeded", "corrected"):
        assert all("9443" in hit["newer"][0]["text"] for hit in turns)
        assert having("9443", given) == EVERY_WAY
    else:
        assert not having("conversations", given) | having("passages", given)


def test_a_correction_towards_the_passage_leaves_it_current(memory, owner):
    said = owner.ingest(messages=[{"speaker": "user", "text": "Billing is on port 8080"}])["passages"][0]["id"]
    claim = store(memory, "Billing is on port 8008", evidence=[{"passage": said}])["id"]
    revise(memory, claim, "correct", text="Billing is on port 8080")

    assert memory.fetch(said)["status"] == "current"


def test_a_home_is_one_history_and_the_old_one_is_left_out_where_the_new_is_not_told(memory):
    lisbon = home("shop", "Lisbon", "2020")

    assert home("bank", "Porto", "2025")["ended"] == [lisbon["id"]]
    hit = memory.search("Where does Ana live?")["results"][0]
    assert (hit["text"], hit["history"][0]["project"]) == ("Ana lives in Porto", "shop")
    in_shop, in_bank = pushed("shop", "Where does Ana live?"), pushed("bank", "Where does Ana live?")
    assert not having("Lisbon", in_shop) | having("Porto", in_shop) | having("Lisbon", in_bank)
    assert having("Porto", in_bank) == EVERY_WAY


def test_a_service_that_is_named_after_a_repository_is_one_history():
    old = port("github.com/acme/web", "Payments", "8080", valid_from="2025")
    port("github.com/zenith/web", "Payments", "7070", valid_from="2024")

    assert port("github.com/acme/payments", "Payments", "9090", valid_from="2026")["ended"] == [old["id"]]
    assert not having("8080", pushed("github.com/acme/web", "Which port does Payments run on?"))


def test_the_api_of_one_repository_is_not_that_of_another():
    port("web", "the API", "8080")

    assert not {"ended", "similar"} & set(port("api", "the API", "3000"))
    given = pushed("web", "Which port does the API run on?")
    assert having("8080", given) == EVERY_WAY
    assert not having("3000", given) | having("caution", given)


def test_a_name_that_two_projects_may_share_ends_nothing_but_never_comes_alone(memory):
    old = port("web", "Ledger", "8080", valid_from="2025")
    new = port("ops", "Ledger", "9090", valid_from="2026")

    assert "ended" not in new and new["similar"][0]["id"] == old["id"]
    (hit,) = memory.search("Ledger port", projects=["web"], kinds=["claim"])["results"]
    assert (hit["status"], hit["newer"][0]["id"], hit["newer"][0]["project"]) == ("current", new["id"], "ops")
    given = pushed("web", "Which port does Ledger run on?")
    assert having("8080", given) == having("caution", given) == EVERY_WAY
    assert not having("9090", given)
    (finding,) = memory.reflect(checks=["successions"])["findings"]
    memory.resolve([{"id": finding["id"], "verdict": "end_first"}])
    assert not having("8080", pushed("web", "Which port does Ledger run on?"))


@pytest.mark.parametrize(
    ("relation", "later", "is_doubted"),
    [
        ("deployed_to", "Mailer is deployed to Fly", True),
        ("hosted_on", "Mailer moved to Fly", True),
        ("uses", "Mailer uses Fly", False),
    ],
)
def test_another_projects_value_casts_doubt_unless_the_relation_just_gains_one(memory, relation, later, is_doubted):
    say("web", "Mailer runs on Heroku", subject="Mailer", relation=relation, object="Heroku", valid_from="2025")
    new = say("ops", later, subject="Mailer", relation=relation, object="Fly", valid_from="2026")

    (hit,) = memory.search("Mailer Heroku", projects=["web"], kinds=["claim"])["results"]
    assert [one["id"] for one in hit.get("newer", [])] == ([new["id"]] if is_doubted else [])
    given = pushed("web", "Does Mailer run on Heroku?")
    assert having("caution", given) == (EVERY_WAY if is_doubted else set())
    assert not having("Fly", given)


@pytest.mark.parametrize("paraphrase", ["We keep the cache in SQLite", "SQLite is where the cache is stored"])
def test_the_update_and_not_a_paraphrase_stands_above_the_old(memory, paraphrase):
    old = {store(memory, text)["id"] for text in ("The cache is stored in SQLite", paraphrase)}
    store(memory, "Cache moved to DuckDB")

    for (shown,) in (memory.brief()["facts"], memory.search("Where is the cache stored?")["results"]):
        assert shown["text"] == "Cache moved to DuckDB"
        assert {one["id"] for one in shown["older"]} == old


def test_under_no_budget_does_the_old_come_alone(tied):
    port("shop", "Billing API", "9443", text="Billing moved to 9443")

    with Memory(project="shop") as memory:
        for budget in range(300, 2_400, 300):
            briefs = [memory.brief(topic, max_chars=budget) for topic in ("", PORT)]
            for reply in map(json.dumps, [*briefs, memory.search(PORT, kinds=["passage"], max_chars=budget)]):
                assert "9443" in reply or "8080" not in reply


def test_the_terminal_shows_the_update_under_the_old_claim_and_its_turn(tied):
    port("shop", "Billing API", "9443", text="Billing moved to 9443")

    assert run("brief", "--project", "shop").stdout.count("newer: Billing moved to 9443") == 2


def test_a_decision_stays_the_owners_when_an_agent_repeats_it(memory, owner):
    store(owner, "Invoices are numbered per year", type="decision")
    store(memory, "Invoices are numbered per year", type="decision")

    assert memory.search("invoices")["results"][0]["by"] == memory.brief()["decisions"][0]["by"] == "ana"


def test_once_the_owner_says_that_both_hold_neither_is_the_others_update(memory, owner):
    store(memory, "The cache is stored in SQLite")
    store(memory, "Cache moved to DuckDB")
    (finding,) = owner.reflect(checks=["successions"])["findings"]

    owner.resolve([{"id": finding["id"], "verdict": "dismiss"}])
    shown = json.dumps([memory.search("cache"), memory.brief()])
    assert "newer" not in shown
    assert "likely_outdated" not in shown
    owner.resolve([{"id": finding["id"], "verdict": "reopen"}])
    assert "likely_outdated" in json.dumps(memory.brief())


def test_a_shared_name_does_not_make_a_claim_the_successor_of_an_ended_one(memory):
    store(memory, "Jon lives in Cork.", valid_from="2010", valid_until="2020-03")
    store(memory, "Jon prefers short answers.")
    store(memory, "Jon lives in Galway.")

    (hit,) = memory.search("Cork", statuses=["past"])["results"]
    assert [new["text"] for new in hit["newer"]] == ["Jon lives in Galway."]
