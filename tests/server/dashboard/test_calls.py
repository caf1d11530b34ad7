"""Retrieval focus."""

import html
import json
import re

import pytest
from playwright.sync_api import expect

from erstwhile import Memory
from erstwhile.model.errors import NotFound
from tests.driving import revise, store
from tests.server.dashboard.conftest import running

pytestmark = pytest.mark.slow_on_postgres


def paths(site):
    return re.findall(r'href="/s/default(/calls/\w+)"', site.get("/calls").text)


@pytest.mark.slow
def test_a_call_appears_live_and_shows_what_the_agent_was_given(page, site, owner):
    store(owner, "Acme is in Porto.", subject="Acme", relation="located_in", object="Porto")
    id = store(owner, "Ana works at Acme.", subject="Ana", relation="works_at", object="Acme")["id"]
    page.goto(site.url("/calls"))
    expect(page.get_by_text("No recent calls")).to_be_visible()
    with Memory(actor="claude") as agent:
        given = agent.search("Where does Ana work?", limit=1)

    expect(page.locator(".calls li")).to_have_count(1, timeout=20_000)
    revise(owner, id, "correct", text="Ana works at Acme Labs.")
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.locator(".hits a")).to_have_text(["Ana works at Acme."])
    expect(page.locator(".waterfall tr", has_text="fit").last).to_contain_text("1 hit")
    expect(page.locator(f"a.relation.lit[href$='{id}']")).to_have_count(1)
    page.locator("a.node:not(.lit)", has_text="Porto").click()
    expect(page.get_by_role("heading", name="Porto")).to_be_visible()
    page.get_by_text("The reply itself").click()
    assert json.loads(page.locator("#raw pre").inner_text()) == given

    page.get_by_role("link", name="All calls").click()
    page.get_by_role("link", name="Clear…").click()
    expect(page.get_by_text("That can't be undone.")).to_be_visible()
    page.get_by_role("button", name="Clear").click()
    expect(page.get_by_text("No recent calls")).to_be_visible()


def test_every_tool_has_a_page(site):
    with Memory() as agent:
        id = store(agent, "Ana works at <b>Acme</b>.", subject="Ana", relation="works_at", object="Acme")["id"]
        agent.ingest(title="Notes", text="Ana moved.")
        for tool, *given in [("brief", "Ana"), ("explore", "Ana"), ("fetch", id), ("report_use", [id])]:
            getattr(agent, tool)(*given)
        for tool in ("timeline", "reflect", "status"):
            getattr(agent, tool)()
        revise(agent, id, "retract")
        with pytest.raises(NotFound):
            agent.fetch("Nobody")

    pages = [site.get(path) for path in paths(site)]
    assert [page.status_code for page in pages] == [200] * 11
    assert 'Nothing is named "Nobody"' in html.unescape(pages[0].text)
    assert not any("<b>" in page.text for page in pages)
    assert site.get("/calls/nothing").status_code == 404


def test_without_text_the_records_are_shown_and_turned_off_nothing_is(home, owner):
    store(owner, "Wombats dig.")
    (home / "config.toml").write_text("[traces]\ntext = false")
    with Memory() as agent:
        agent.search("wombats or quokkas")
    with running() as site:
        (path,) = paths(site)
        shown = site.get(path).text
    assert "Wombats dig." in shown
    assert "quokkas" not in shown

    (home / "config.toml").write_text("[traces]\nenabled = false")
    with running() as site:
        assert "Calls are not being recorded" in site.get("/calls").text
        assert site.get(path).status_code == 404
