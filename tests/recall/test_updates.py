"""Where the pair judge finds a likely update, the newer comes first and the older is folded under it."""

import json

import pytest

from erstwhile import Memory, Refused
from tests.driving import agent, revise, run, store, texts
from tests.recall.pushed import EVERY_WAY, having, pushed, say

pytestmark = pytest.mark.sqlite

OLD = "The Kestrel API listens on port 8080."
NEW = "We moved the Kestrel API to port 9443."
NEWEST = "The Kestrel API now listens on port 7001."
QUESTION = "Which port does the Kestrel API listen on?"
LABEL = "likely_outdated"


def older(hit):
    return [old["text"] for old in hit.get("older", []) if LABEL in old["labels"]]


def layout(reply):
    return [(hit["text"], older(hit)) for hit in reply["results"]]


@pytest.fixture
def pair(memory):
    return store(memory, OLD, tags=["legacy"]), store(memory, NEW)


@pytest.mark.parametrize("query", [QUESTION, "8080", "Which port does the Kestrel API listen on today?"])
@pytest.mark.parametrize("options", [{}, {"detail": "concise"}, {"kinds": ["claim"]}, {"statuses": ["current"]}])
def test_the_newer_comes_first_even_if_only_the_older_matches(memory, pair, query, options):
    assert layout(memory.search(query, **options)) == [(NEW, [OLD])]


def test_the_older_is_labelled_wherever_it_is_shown_and_is_not_ended(memory):
    old = store(memory, OLD, about=["Kestrel"], valid_from="2020")
    new = store(memory, NEW, about=["Kestrel"])

    fetched = memory.fetch(old["id"])
    assert (fetched["status"], fetched["newer"][0]["id"]) == ("current", new["id"])
    assert LABEL in fetched["labels"]
    assert LABEL in new["similar"][0]["labels"]
    assert "coexist" in new["next"]
    assert older(memory.fetch(new["id"])) == [OLD]
    assert LABEL in json.dumps(memory.timeline())
    assert LABEL in json.dumps(memory.explore("Kestrel"))


def test_the_past_and_a_filter_give_the_older_a_hit_of_its_own(memory, pair):
    old, _ = pair

    assert OLD in texts(memory.search("Which port did the Kestrel API listen on before?"))
    assert layout(memory.search(QUESTION, known_at=old["change"])) == [(OLD, [])]
    then = next(hit for hit in memory.search(QUESTION, valid_at="2020")["results"] if hit["text"] == OLD)
    assert LABEL not in then["labels"]
    (filtered,) = memory.search(QUESTION, tags=["legacy"])["results"]
    assert (filtered["text"], filtered["newer"][0]["text"]) == (OLD, NEW)
    assert texts(memory.search()) == [NEW, OLD]


def test_what_is_listed_at_once_folds_only_if_it_plainly_corrects_the_rest(memory):
    listed = ["The editor is in C#.", "The editor is in C++."]
    memory.remember([{"text": text} for text in (*listed, OLD, NEW)])

    assert layout(memory.search("C#"))[0] == (listed[0], [])
    assert layout(memory.search(QUESTION))[0] == (NEW, [OLD])


def test_a_chain_folds_under_its_newest(memory, pair):
    store(memory, NEWEST)

    (hit,) = memory.search(QUESTION)["results"]
    assert (hit["text"], set(older(hit))) == (NEWEST, {OLD, NEW})


def test_the_value_that_is_asked_for_is_shown_however_long_the_chain_and_small_the_budget(memory):
    for port in range(7000, 7006):
        store(memory, f"The Kestrel API listens on port {port}.")

    for max_chars in (20_000, 700):
        hit = memory.search("7000", max_chars=max_chars)["results"][0]
        assert "7005" in hit["text"]
        assert "7000" in older(hit)[0]


def test_two_values_of_an_undeclared_relation_fold(memory):
    sentences = {"Heroku": "Kestrel is hosted on Heroku.", "Render": "Kestrel is now hosted on Render."}
    for host, text in sentences.items():
        store(memory, text, subject="Kestrel", relation="hosted_on", object=host)

    found = memory.search("Where is Kestrel hosted?", kinds=["claim"])
    assert layout(found) == [(sentences["Render"], [sentences["Heroku"]])]


def test_a_look_alike_stays_in_its_place(memory):
    store(memory, OLD)
    store(memory, "The Petrel admin page listens on port 9443.")

    found = memory.search(QUESTION)
    assert texts(found)[0] == OLD
    assert not any("newer" in hit or "older" in hit for hit in found["results"])


def test_without_the_judge_close_claims_come_together_unlabelled(home, monkeypatch):
    monkeypatch.setenv("ERSTWHILE_PAIR_JUDGE", "false")
    say("shop", OLD)
    say("shop", NEW)

    with Memory() as memory:
        hits = {hit["text"]: hit for hit in memory.search(QUESTION)["results"]}
    assert [newer["text"] for newer in hits[OLD]["newer"]] == [NEW]
    given = pushed("shop", QUESTION)
    assert having(OLD, given) == having(NEW, given) == EVERY_WAY
    assert having(LABEL, given) == set()


def test_briefs_and_hooks_give_the_newer_with_the_older_inside(memory):
    say("shop", OLD)
    say("shop", NEW)

    given = pushed("shop", QUESTION)
    assert having(LABEL, given) == EVERY_WAY
    for text in given.values():
        assert text.count(OLD) == text.count(NEW) == 1
        assert text.index(NEW) < text.index(OLD)


def test_an_update_in_one_project_outdates_nothing_in_another(memory):
    store(memory, OLD, project="global")
    say("shop", NEW)

    given = pushed("blog", QUESTION)
    assert having(OLD, given) == EVERY_WAY
    assert having(LABEL, given) == having(NEW, given) == set()


def test_an_untrusted_update_does_not_silence_the_hooks(memory):
    say("shop", OLD)
    say("shop", NEW, evidence=[{"url": "https://example.com/ports"}])

    given = pushed("shop", QUESTION)
    assert having(OLD, given) == EVERY_WAY
    assert having(NEW, given) == {"brief", "topic"}


@pytest.mark.parametrize("guard", ["owner", "pinned", "rule"])
def test_a_guarded_claim_stands_beside_an_agents_update(memory, owner, guard):
    if guard == "rule":
        say("shop", OLD, type="rule")
    else:
        store(owner if guard == "owner" else memory, OLD, project="shop", pinned=guard == "pinned")
    say("shop", NEW)

    assert sorted(layout(memory.search("moved to 9443"))) == [(OLD, []), (NEW, [])]
    given = pushed("shop", QUESTION)
    assert having(OLD, given) == having(NEW, given) == EVERY_WAY
    assert having(LABEL, given) == set()


def test_the_owners_update_of_a_rule_takes_its_place_among_the_rules(owner):
    store(owner, OLD, type="rule")
    store(owner, NEW)

    assert [(item["text"], older(item)) for item in owner.brief()["rules"]] == [(NEW, [OLD])]
    markdown = owner.brief(markdown=True)["markdown"]
    assert markdown.index(NEW) < markdown.index("Likely outdated") < markdown.index(OLD)


def test_an_agent_says_that_both_hold_and_can_take_that_back(memory):
    old, new = say("shop", OLD), say("shop", NEW)

    verdict = revise(memory, old["id"], "coexist", others=[new["id"]])
    assert sorted(layout(memory.search(QUESTION))) == [(OLD, []), (NEW, [])]
    given = pushed("shop", QUESTION) | {"fetch": json.dumps(memory.fetch(old["id"]))}
    assert having(LABEL, given) == having('"newer"', given) == set()
    assert memory.reflect(checks=["successions", "contradictions"])["findings"] == []
    assert "change" not in revise(memory, new["id"], "coexist", others=[old["id"]])

    revise(memory, verdict["change"], "undo")
    assert layout(memory.search(QUESTION)) == [(NEW, [OLD])]


def test_a_verdict_holds_across_a_chain(memory, pair):
    old, _ = pair
    newest = store(memory, NEWEST)
    revise(memory, old["id"], "coexist", others=[newest["id"]])

    found = dict(layout(memory.search(QUESTION)))
    assert found == {OLD: [], NEWEST: [NEW]}


def test_only_claims_that_are_not_yet_related_coexist(memory, pair):
    old, new = pair
    note = store(memory, "Ports are listed in the wiki.", kind="note", title="Ports")
    with pytest.raises(Refused, match="aren't both claims"):
        revise(memory, old["id"], "coexist", others=[note["id"]])

    revise(memory, old["id"], "end", others=[new["id"]])
    with pytest.raises(Refused, match="already related"):
        revise(memory, old["id"], "coexist", others=[new["id"]])
    (hit,) = memory.search(QUESTION, kinds=["claim"])["results"]
    assert (hit["history"][0]["text"], older(hit)) == (OLD, [])


@pytest.mark.slow
def test_the_terminal_shows_the_guess_and_takes_the_verdict(pair):
    old, new = pair
    assert f"likely outdated: {OLD}" in run("search", QUESTION).stdout

    run("revise", old["id"], "coexist", "--others", new["id"])
    assert "outdated" not in run("search", QUESTION).stdout


@pytest.mark.slow
@pytest.mark.anyio
async def test_an_mcp_client_gets_the_newer_first_and_gives_a_verdict(pair):
    old, new = pair
    async with agent() as client:
        assert layout(await client.call("search", query=QUESTION)) == [(NEW, [OLD])]
        await client.call("revise", revisions=[{"id": old["id"], "action": "coexist", "others": [new["id"]]}])
        assert sorted(layout(await client.call("search", query=QUESTION))) == [(OLD, []), (NEW, [])]
