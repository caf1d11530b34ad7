"""The dashboard acts only on the item that the person chose, however the page moves under them."""

import pytest
from playwright.sync_api import expect

from erstwhile import Memory
from tests.driving import store, texts
from tests.server.dashboard.conftest import settle

pytestmark = [pytest.mark.slow, pytest.mark.sqlite]


@pytest.fixture
def inbox():
    with Memory(actor="cursor", mode="inbox") as opened:
        yield opened


@pytest.fixture
def queue(page, site, inbox):
    for number in range(4):
        store(inbox, f"Shelf {number} is full.")
    page.goto(site.url("/review"))
    return page


def actions_of(page):
    """A list that grows by the last word of each action that the page sends."""
    sent = []
    page.route("**/s/**", lambda route: note(route, sent))
    return sent


def note(route, sent):
    if route.request.method == "POST":
        sent.append(route.request.url.partition("?")[0].rpartition("/")[2])
    route.fallback()


@pytest.fixture(autouse=True)
def no_routes_left(page):
    yield
    page.unroute_all(behavior="ignoreErrors")


def test_typing_decides_nothing_when_a_slow_answer_takes_its_field(queue):
    sent, waiting = actions_of(queue), []
    queue.route("**/review/reject", lambda route: waiting.append(route), times=1)
    queue.keyboard.type("rwd")
    queue.wait_for_function("document.activeElement.value === 'd'")
    waiting[0].fallback()
    expect(queue.locator("[data-item]")).to_have_count(3)
    settle(queue)

    queue.keyboard.type("uplicate, rather\n")
    expect(queue.locator("#toast")).to_contain_text("Press Esc")
    assert sent == ["reject"]

    queue.keyboard.press("Escape")
    queue.keyboard.press("a")
    expect(queue.locator("[data-item]")).to_have_count(2)


def test_a_word_typed_into_no_field_decides_nothing(queue):
    sent = actions_of(queue)
    queue.keyboard.type("duplicate")
    expect(queue.locator("#toast")).to_contain_text("Press Esc")
    assert sent == []


def test_a_held_key_is_one_decision(queue):
    sent = actions_of(queue)
    queue.keyboard.down("a")
    expect(queue.locator("[data-item]")).to_have_count(3)
    settle(queue)
    queue.keyboard.down("a")
    queue.keyboard.up("a")
    settle(queue)
    assert sent == ["accept"]


@pytest.mark.parametrize(("path", "name"), [("/review", "Accept"), ("/activity", "Undo")])
def test_the_second_half_of_a_double_click_does_nothing(queue, site, owner, path, name):
    for text in ("The kettle is broken.", "The lift is slow."):
        store(owner, text)
    queue.goto(site.url(path))
    sent = actions_of(queue)
    button = queue.locator("main").get_by_role("button", name=name).first
    button.click()
    queue.locator("#toast").wait_for()
    settle(queue)

    button.hover()
    queue.mouse.down(click_count=2)
    queue.mouse.up(click_count=2)

    settle(queue)
    assert sent == [name.lower()]


def test_a_click_as_the_list_shifts_does_nothing(page, site, memory):
    store(memory, "The kettle is broken.")
    page.clock.install()
    page.goto(site.url("/activity"))
    sent = actions_of(page)
    place = page.locator("main").get_by_role("button", name="Undo").bounding_box()
    store(memory, "The lift is slow.")
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 3)
    expect(page.locator("[data-item]")).to_have_count(2)

    page.mouse.click(place["x"] + 5, place["y"] + 5)
    page.clock.resume()

    settle(page)
    assert sent == []


def test_a_reason_outlasts_the_decision_on_another_item(queue):
    queue.get_by_label("Why not").last.fill("Not this shelf")
    queue.get_by_role("button", name="Accept").first.click()

    expect(queue.locator("[data-item]")).to_have_count(3)
    expect(queue.get_by_label("Why not").last).to_have_value("Not this shelf")


def test_the_second_of_two_moves_shows_its_new_diff_and_is_accepted(page, site, owner, inbox):
    for city, year in (("Lisbon", "2019"), ("Porto", "2025")):
        store(inbox, f"Ana lives in {city}.", subject="Ana", relation="lives_in", object=city, valid_from=year)
    page.goto(site.url("/review"))

    page.keyboard.press("a")
    expect(page.locator("[data-item]:focus")).to_contain_text("Ends claim")
    settle(page)
    page.keyboard.press("a")

    expect(page.locator("[data-item]")).to_have_count(0)
    assert texts(owner.search(kinds=["claim"], statuses=["current"])) == ["Ana lives in Porto."]
