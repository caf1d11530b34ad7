import pytest
from playwright.sync_api import expect

from erstwhile import Memory
from tests.driving import revise, store, texts
from tests.server.dashboard.conftest import settle

pytestmark = pytest.mark.slow_on_postgres


@pytest.fixture
def inbox():
    with Memory(actor="cursor", mode="inbox") as opened:
        yield opened


def press(page, key):
    """And waits until the page has taken in what came of it."""
    with page.expect_response(lambda response: response.request.method == "POST"):
        page.keyboard.press(key)
    settle(page)


def focused(page):
    return page.locator("[data-item]:focus")


@pytest.mark.slow
def test_proposals_are_decided_and_undone_in_turn_by_key(page, site, owner, inbox):
    revise(inbox, store(owner, "We release on Tuesdays.")["id"], "correct", text="We release on Mondays.")
    store(inbox, "The kettle is broken.")
    store(inbox, "The lift is slow.")
    page.goto(site.url("/review"))
    expect(focused(page).locator("del, ins")).to_have_text(["Tuesdays", "Mondays"])

    press(page, "a")
    expect(focused(page)).to_contain_text("kettle")
    press(page, "r")
    expect(focused(page)).to_contain_text("lift")
    assert texts(owner.search()) == ["We release on Mondays."]
    assert "kettle" in site.get("/review", tab="decided").text

    press(page, "u")
    expect(focused(page)).to_contain_text("kettle")
    press(page, "u")
    expect(focused(page)).to_contain_text("Mondays")
    assert texts(owner.search()) == ["We release on Tuesdays."]


@pytest.mark.slow
def test_a_live_refresh_puts_nothing_unseen_under_the_key(page, site, memory):
    kettle = store(memory, "The kettle is broken.")
    page.goto(site.url("/review?tab=unreviewed"))

    store(memory, "The lift is slow.")
    expect(page.locator("[data-item]")).to_have_count(2, timeout=20_000)
    expect(focused(page)).to_contain_text("kettle")

    revise(memory, kettle["id"], "correct", text="The kettle is mended.")
    expect(page.locator("main")).to_contain_text("mended", timeout=20_000)
    expect(focused(page)).to_have_count(0)
    for path in ("/review/accept", "/review/retract"):
        assert site.post(path, id=kettle["citation"]).status_code == 400


@pytest.mark.slow
def test_a_verdict_asks_for_its_words_and_can_be_undone(page, site, owner):
    gap = store(owner, "Reviews slip.", type="discrepancy", fields={"lifecycle_state": "surfaced"})["id"]
    page.goto(site.url("/review?tab=findings&check=open_discrepancies"))

    page.keyboard.type("1A rota was drawn up")
    press(page, "Enter")
    assert owner.fetch(gap)["fields"]["lifecycle_state"] == "resolved"

    press(page, "u")
    assert owner.fetch(gap)["fields"]["lifecycle_state"] == "surfaced"
    press(page, "d")
    expect(page.locator("[data-item]")).to_have_count(0)
    assert "Reopen" in site.get("/review", tab="findings", settled="1").text


def test_a_stale_proposal_says_so_and_cannot_be_accepted(site, owner, inbox):
    id = store(owner, "We release on Tuesdays.")["id"]
    proposal = revise(inbox, id, "correct", text="We release on Mondays.")["proposal"]
    revise(owner, id, "correct", text="We release on Fridays.")

    assert "the memory has moved on" in site.get("/review").text
    assert "is stale" in site.post("/review/accept", id=proposal).json()["error"]
    for query in ({"tab": "x"}, {"tab": "findings", "check": "x"}, {"offset": "-1"}):
        assert site.get("/review", **query).status_code == 400
    for path in ("accept", "reject", "undo", "retract", "verdict"):
        assert site.post(f"/review/{path}").status_code == 400
