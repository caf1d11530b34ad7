import re

import pytest
from playwright.sync_api import expect

from erstwhile.store.queries import changes
from tests.server.dashboard.conftest import settle


def listed(site, **filters):
    response = site.get("/activity", **filters)
    assert response.status_code == 200
    return re.findall(r'id="change-(\w+)"', response.text)


def say(memory, text, **more):
    reply = memory.remember([{"text": text}], **more)
    return reply["change"], reply["memories"][0]["id"]


@pytest.mark.parametrize("few", [2_000, 0], ids=["rare", "common"])
def test_the_text_filter_is_literal_in_any_case(site, memory, monkeypatch, few):
    monkeypatch.setattr(changes, "_FEW", few)
    rate, claim = say(memory, 'Émile pays 5% of a_b! "OR" \\')
    other, _ = say(memory, "Emile pays 50 of axb on the οδός", reason="Привет")
    ended = memory.revise([{"id": claim, "action": "end", "valid_until": "2024"}])["change"]

    for text in ("5%", "A_B!", "éMILE", '"or" \\'):
        assert listed(site, text=text) == [ended, rate]
    for text in ("пРИВЕТ", "ΟΔΌΣ", "AXB"):
        assert listed(site, text=text) == [other]
    assert not listed(site, text="pays%of")


def test_changes_are_told_and_filtered(site, memory, owner):
    assert "Nothing has changed yet" in site.get("/activity").text
    first, claim = say(memory, "Tea is at four.", reason="Heard at lunch", certainty=0.6)
    second, _ = say(owner, "The gate is green.")
    third = owner.revise([{"id": claim, "action": "correct", "text": "Tea is at five."}])["change"]

    assert listed(site) == [third, second, first]
    assert listed(site, verb="correct") == [third]
    assert listed(site, actor="ana") == [third, second]
    assert listed(site, record=claim) == [third, first]
    assert listed(site, to="2020") == []
    unknown = site.get("/activity", record="Nobody")
    assert (unknown.status_code, "Nothing is named" in unknown.text) == (400, True)
    told = site.get("/activity", change=first).text
    for words in ("remembered a claim", "Heard at lunch", "60% certain", "Tea is at four.", f"/graph?change={first}"):
        assert words in told
    assert "<ins>five" in site.get("/activity", change=third).text
    assert site.get("/activity", change=claim).status_code == 404
    assert site.get("/activity", text="a\0").status_code == 400


def test_a_long_list_and_a_large_change_are_paged(site, memory):
    large = memory.remember([{"kind": "entity", "title": f"Crate {number}"} for number in range(52)])["change"]
    assert "Crate 8" not in site.get("/activity").text
    assert re.findall(r"Crate \d+", site.get("/activity", change=large, offset=50).text)[-1] == "Crate 51"

    later = [say(memory, f"Shelf {number} is full.")[0] for number in range(25)]
    assert listed(site) == later[::-1]
    assert listed(site, offset=25) == [large]


@pytest.mark.slow
def test_a_change_is_found_opened_and_undone_by_keys(page, site, memory):
    say(memory, "Tea is at four.")
    say(memory, "The gate is green.")
    page.goto(site.url("/activity"))

    page.keyboard.press("/")
    page.keyboard.type("TEA\n")
    expect(page.locator("[data-item]")).to_have_count(1)
    for key in ("Escape", "j", "o"):
        page.keyboard.press(key)
    expect(page.get_by_text("said by tester")).to_be_visible()
    settle(page)
    page.keyboard.press("z")

    expect(page.get_by_text("since undone")).to_be_visible()
    assert [hit["text"] for hit in memory.search()["results"]] == ["The gate is green."]
