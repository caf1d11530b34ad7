import pytest

from tests.driving import store
from tests.recall.test_updates import NEW, OLD
from tests.server.dashboard.conftest import settle

pytestmark = pytest.mark.sqlite


@pytest.mark.slow
def test_the_owner_finds_the_older_under_the_newer_and_says_that_both_hold(page, site, memory):
    old = store(memory, OLD)
    store(memory, NEW)

    page.goto(site.url("/search?query=Kestrel+port"))
    assert page.locator(".hits .lead").all_inner_texts() == [NEW]
    assert page.locator(".is-older .is-likely_outdated").inner_text() == "likely outdated"
    page.locator(".is-older a").click()
    page.get_by_role("button", name="Both hold").click()
    page.locator("#newer").wait_for(state="detached")
    settle(page)
    assert memory.fetch(old["id"])["labels"] == ["unreviewed"]


def test_the_older_is_ended_from_the_page_of_the_newer(site, memory):
    old, new = store(memory, OLD), store(memory, NEW)
    assert "End the older" in site.get(f"/records/{new['id']}").text

    path = "/pair"
    pair = {"older": old["citation"], "newer": new["citation"]}
    assert "Choose whether" in site.post(path, verdict="swap", **pair).text
    site.post(path, verdict="end", **pair)
    assert memory.fetch(old["id"])["status"] == "past"
    assert "End the older" not in site.get(f"/records/{new['id']}").text
