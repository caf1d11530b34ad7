"""Forms forgive: a mistake is shown beside its field, and nothing takes what was typed."""

import json
import re

import pytest
from playwright.sync_api import expect

from erstwhile import Memory
from erstwhile.model.errors import Refused
from erstwhile.server.dashboard.mistakes import explained
from tests.server.dashboard.conftest import settle

pytestmark = pytest.mark.sqlite


@pytest.fixture
def owner(home):
    with Memory() as memory:
        yield memory


@pytest.fixture
def fact(owner):
    lives = {"subject": "Ana Silva", "relation": "lives_in", "object": "Porto", "valid_from": "2024", "tags": ["homes"]}
    owner.remember([{"text": "Ana Silva lives in Porto.", **lives}])
    return owner.search("Porto", kinds=["claim"])["results"][0]["id"]


def mistake_in(response):
    assert response.status_code == 400
    return json.loads(re.search(r"data-mistake='(.*?)'", response.text)[1])


def test_a_mistyped_filter_keeps_its_form_and_offers_the_nearest_name(site, fact):
    for path, field, typed, meant in [
        ("/graph", "id", "Prto", "Porto"),
        ("/timeline", "about", "Ana Sliva", "Ana Silva"),
        ("/activity", "record", "Anna", "Ana Silva"),
        ("/search", "source", "Portto", "Porto"),
        ("/search", "tag", "hoems", "homes"),
        ("/search", "type", "fcat", "fact"),
    ]:
        response = site.get(path, **{field: typed})
        mistake = mistake_in(response)

        assert f'name="{field}" value="{typed}"' in response.text
        assert (mistake["field"], mistake["offers"][0]["values"]) == (field, {field: meant})


def test_a_wrong_date_is_a_mistake_in_its_field(site, fact):
    for path, first, last in [("/timeline", "from", "to"), ("/activity", "from", "to"), ("/search", "after", "before")]:
        swapped = mistake_in(site.get(path, **{first: "2025", last: "2021"}))
        unreadable = site.get(path, **{first: "2021", last: "soonish"})

        assert swapped["offers"][0]["values"] == {first: "2021", last: "2025"}
        assert mistake_in(unreadable)["field"] == last
        assert f'name="{first}" value="2021"' in unreadable.text
        assert site.get(path, **{first: "last week"}).status_code == 200


@pytest.mark.parametrize(
    ("revision", "field"),
    [
        ({"action": "end", "valid_until": "2020"}, "until"),
        ({"action": "end", "valid_until": "soonish"}, "until"),
        ({"action": "amend", "valid_from": "31 February 2024"}, "valid_from"),
        ({"action": "correct", "text": "Ana left.", "subject": "A" * 5000}, "subject"),
        ({"action": "correct", "text": "Ana left.", "object": "Faro", "value": "3"}, "target"),
    ],
)
def test_a_tools_refusal_is_put_into_plain_words(owner, fact, revision, field):
    with pytest.raises(Refused) as refusal:
        owner.revise([{"id": fact} | revision])

    mistake = explained(refusal.value, dict.fromkeys(("text", "subject", "target", "valid_from", "until"), ""))

    assert mistake.field == field
    assert not re.search(r"`|\[\d|valid_|amend|String", str(mistake))


def test_quoted_text_is_not_reworded():
    mistake = explained(Refused('"the `text` a[0]: b" is not a date.'), {"until": "the `text` a[0]: b", "text": "x"})

    assert (str(mistake), mistake.field) == ('"the `text` a[0]: b" is not a date.', "until")


@pytest.mark.slow
def test_a_mistake_is_mended_where_it_was_made(page, site, fact):
    page.goto(site.url("/timeline"))
    page.fill("#about", "<b>Ana Silva")
    page.keyboard.press("Enter")
    expect(page.locator("#about")).to_have_accessible_description(re.compile('Nothing is named "<b>Ana Silva"'))
    expect(page.locator("#about")).to_be_focused()
    page.get_by_role("button", name="Ana Silva").click()
    expect(page.locator(".line-of-time")).to_contain_text("lives in Porto")
    expect(page.locator(".mistake")).to_have_count(0)

    page.goto(site.url(f"/records/{fact}"))
    page.keyboard.type("e2020\n")
    until = page.get_by_label("When it stopped")
    expect(until).to_have_accessible_description(re.compile("not after the start"))
    expect(until).to_have_value("2020")

    page.goto(site.url("/search?query=Porto"))
    page.fill("#valid_at-date", "soonish")
    page.keyboard.press("Enter")
    expect(page.locator("#valid_at-date")).to_have_accessible_description(re.compile("not a date"))
    expect(page.locator("#query")).to_have_value("Porto")


@pytest.mark.slow
def test_a_slider_or_a_refresh_takes_neither_text_nor_focus(page, site, owner, fact):
    page.goto(site.url("/search?query=Porto"))
    page.click("#filters summary")
    page.fill("#filter-tag", "hom")
    page.fill("#query", "Porto and more")
    page.locator("#known_at-slider").press("ArrowLeft")
    page.wait_for_url("**known_at=*")
    page.locator("#known_at-slider").press("End")
    page.wait_for_url("**/search?query=Porto")
    page.get_by_role("button", name="Apply").focus()
    owner.remember([{"text": "Porto has six bridges."}])
    expect(page.locator("main")).to_contain_text("six bridges")

    expect(page.get_by_role("button", name="Apply")).to_be_focused()
    expect(page.locator("#query")).to_have_value("Porto and more")
    expect(page.locator("#filter-tag")).to_have_value("hom")


@pytest.mark.slow
def test_a_reason_outlasts_the_decision_of_another_card(page, site):
    with Memory(actor="cursor", mode="inbox") as agent:
        agent.remember([{"text": "Shelf 1 is full."}])
        agent.remember([{"text": "The printer is on the third floor."}])
    page.goto(site.url("/review"))
    reason = page.locator("[data-item]", has_text="Shelf 1").locator("[name=reason]")
    reason.fill("It was emptied")
    page.locator("[data-item]", has_text="printer").get_by_role("button", name="Accept").click()
    expect(page.locator("[data-item]")).to_have_count(1)
    settle(page)

    expect(reason).to_have_value("It was emptied")
