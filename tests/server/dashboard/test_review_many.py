"""Review in minutes: each memory by itself, many at once, and the verdicts that a person can give without an id."""

import html
import re

import pytest
from playwright.sync_api import expect

from erstwhile import Memory
from tests.driving import store, texts
from tests.server.dashboard.conftest import settle
from tests.server.dashboard.test_review import press

pytestmark = pytest.mark.sqlite

REPEATED = {
    "The staging database is backed up every night.": "The staging database gets a backup every night.",
    "Ana is allergic to peanuts.": "Ana has a peanut allergy.",
    "The team uses pnpm as its package manager.": "The team's package manager is pnpm.",
}
THINGS = """
    kettle lift printer piano ladder canoe telescope bicycle lantern hammock compass violin tractor umbrella anvil easel
    drone tent sofa mirror clock stove helmet camera globe harp sledge wheelbarrow
"""
TRAITS = ("The {} was a gift.", "Nobody has insured the {}.")

COUNT_ACTIONS = "for (const name of ['keydown', 'pointerdown']) addEventListener(name, () => sessionStorage.n++)"


@pytest.fixture
def inbox():
    with Memory(actor="cursor", mode="inbox") as opened:
        yield opened


def claims(*sentences):
    return [{"text": sentence} for sentence in sentences]


def kept(owner):
    return sorted(texts(owner.search(kinds=["claim"], limit=100, max_chars=60_000)))


def values(response, name):
    return [html.unescape(value) for value in re.findall(rf'name="{name}" value="(.*?)"', response.text)]


def undo(site, done):
    path, _, id = done["undo"].removeprefix("/s/default").partition("?id=")
    assert "error" not in site.post(path, id=id).json()


@pytest.mark.slow
def test_sixty_proposed_facts_with_duplicates_take_under_twenty_actions(page, site, owner, inbox):
    facts = [trait.format(thing) for trait in TRAITS for thing in THINGS.split()][:54]
    for call in ([*REPEATED, *facts[:22]], facts[22:47], [*facts[47:], *REPEATED.values()]):
        inbox.remember(claims(*call))
    page.goto(site.url("/review"))
    page.evaluate(COUNT_ACTIONS)
    page.evaluate("sessionStorage.n = 0")
    rows = page.locator("[data-item]")
    expect(rows).to_have_count(60)

    page.keyboard.press("X")
    page.get_by_label(f"Select: {facts[5]}").click()
    settle(page)
    press(page, "A")
    expect(rows).to_have_count(1)
    press(page, "r")
    expect(rows).to_have_count(0)
    page.get_by_role("navigation", name="Queues").get_by_role("link", name="Findings").click()
    page.wait_for_url("**tab=findings*")
    page.evaluate(COUNT_ACTIONS)
    page.get_by_role("link", name="Duplicate claims").click()
    page.wait_for_url("**check=duplicate_claims*")
    page.evaluate(COUNT_ACTIONS)
    expect(rows).to_have_count(len(REPEATED))
    for _ in REPEATED:
        press(page, "1")

    expect(rows).to_have_count(0)
    assert 0 < int(page.evaluate("sessionStorage.n")) < 20
    assert kept(owner) == sorted({*REPEATED, *facts} - {facts[5]})


@pytest.mark.slow
def test_a_range_is_selected_retracted_and_brought_back_as_one(page, site, owner, memory):
    memory.remember(claims(*(TRAITS[0].format(thing) for thing in THINGS.split()[:5])))
    page.goto(site.url("/review?tab=unreviewed"))
    ticks = page.locator("[name=chosen]")

    ticks.nth(1).click()
    ticks.nth(3).click(modifiers=["Shift"])
    store(memory, "The roof leaks.")
    expect(ticks).to_have_count(6, timeout=20_000)
    expect(page.locator("[data-chosen]")).to_have_text("3 selected")
    settle(page)
    press(page, "R")
    assert len(kept(owner)) == 3

    press(page, "u")
    expect(ticks).to_have_count(6)
    expect(page.locator("[name=chosen]:checked")).to_have_count(0)

    reason = page.get_by_label("Why not").last
    reason.fill("It was bought")
    settle(page)
    page.locator("[data-item]").first.get_by_role("button", name="Approve").click()
    expect(ticks).to_have_count(5)
    expect(reason).to_have_value("It was bought")


def test_each_memory_of_a_call_is_decided_by_itself(site, owner, inbox):
    cities = {"Ana": "Porto", "Bo": "Porto", "Cy": "Porto"}
    inbox.remember(
        [
            {"text": f"{who} lives in {city}.", "subject": who, "relation": "lives_in", "object": city}
            for who, city in cities.items()
        ]
    )
    ana, _, cy = values(site.get("/review"), "chosen")
    assert site.get("/pulse").json()["waiting"] == 3

    done = site.post("/review/accept", chosen=[ana, cy]).json()

    assert done["message"] == "Accepted 2."
    assert kept(owner) == ["Ana lives in Porto.", "Cy lives in Porto."]
    assert len(values(site.get("/review"), "chosen")) == 1
    undo(site, done)
    assert kept(owner) == []
    assert len(values(site.get("/review"), "chosen")) == 3


def test_a_reason_is_said_once_for_the_memories_that_share_it(site, inbox):
    inbox.remember(claims("The lift is slow.", "The roof leaks."), reason="From the survey")
    inbox.remember(claims("The door sticks."), reason="From the tenant")

    assert re.findall("From the \\w+", site.get("/review").text) == ["From the survey", "From the tenant"]


def test_all_from_one_agent_leaves_the_others_and_what_came_unseen(site, owner, inbox):
    inbox.remember(claims("The lift is slow.", "The roof leaks."))
    with Memory(actor="codex", mode="inbox") as other:
        store(other, "The kettle is broken.")

    def accept_all(shown):
        fields = {name: values(shown, name) for name in ("by", "total", "shown")}
        return site.post("/review/all", decision="accept", **fields).json()

    shown = site.get("/review", by="cursor")
    store(inbox, "The door sticks.")
    assert "nothing was decided" in accept_all(shown)["error"]

    done = accept_all(site.get("/review", by="cursor"))
    assert kept(owner) == ["The door sticks.", "The lift is slow.", "The roof leaks."]
    undo(site, done)
    assert kept(owner) == []


def test_the_unreviewed_follow_each_write_over_their_pages(site, owner, memory):
    def listed(**query):
        return [value.partition("@")[0] for value in values(site.get("/review", tab="unreviewed", **query), "chosen")]

    notes = [{"kind": "note", "title": f"Day {day}", "text": f"Day {day}."} for day in range(31)]
    oldest, *ids, newest = [stored["id"] for stored in memory.remember(notes)["memories"]]
    assert listed(offset=30) == [oldest]

    site.post("/review/accept", id=newest)
    memory.revise([{"id": oldest, "action": "amend", "tags": ["late"]}], reason="Filed")

    assert listed() == [oldest, *reversed(ids)]


def test_an_unreviewed_duplicate_is_merged_where_it_is_listed(site, owner, memory):
    first, second = next(iter(REPEATED.items()))
    store(memory, first)
    store(memory, second)
    (finding,) = [id for id in values(site.get("/review", tab="unreviewed"), "id") if id.startswith("duplicate")]

    site.post("/review/verdict", id=finding, verdict="merge")

    assert kept(owner) == [first]


def test_a_succession_of_which_both_hold_leaves_the_agents_search(site, memory):
    store(memory, "Ana works at Acme.")
    store(memory, "Ana has left Acme, and now works at Globex.")
    assert "outdated" in str(memory.search("Ana works at Acme")["results"])
    shown = site.get("/review", tab="findings", check="successions")
    assert "Both hold" in shown.text

    site.post("/review/verdict", id=values(shown, "id")[0], verdict="dismiss")
    site.post("/review/accept", chosen=values(site.get("/review", tab="unreviewed"), "chosen"))

    hits = [hit for hit in memory.search("Ana works at Acme")["results"] if hit["kind"] == "claim"]
    assert len(hits) == 2
    assert not any("newer" in hit or "likely_outdated" in hit.get("labels", []) for hit in hits)


def test_a_contradiction_can_be_merged(site, owner, memory):
    store(memory, "The default branch is main.")
    store(memory, "The default branch is trunk.")
    shown = site.get("/review", tab="findings", check="contradictions")
    assert "merge" in values(shown, "verdict")
    finding = values(shown, "id")[0]
    refused = site.post("/review/verdict", id=finding, verdict="defer", until="2001-01-01").json()
    assert "verdicts[0]" not in refused["error"]
    assert "`" not in refused["error"]

    site.post("/review/verdict", id=finding, verdict="merge")

    assert kept(owner) == ["The default branch is main."]


def test_a_redundant_signal_offers_the_record_that_says_so(site, owner):
    store(owner, "", kind="entity", type="role", title="Coach")
    store(owner, "Bo wants his work reviewed.")
    signal = store(owner, "Bo asks for reviews.", kind="source", type="signal", fields={"target": "Coach"})["id"]
    shown = site.get("/review", tab="findings", check="unprocessed_signals")
    assert "<code>reason</code>" not in shown.text
    reason = re.search(r'<option value="([^"]*)">Bo wants his work reviewed', shown.text)[1]

    site.post("/review/verdict", id=values(shown, "id")[0], verdict="redundant", reason=reason)

    assert owner.fetch(signal)["fields"]["disposition"] == "redundant"
