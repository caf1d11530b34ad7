import pytest
from playwright.sync_api import expect

from erstwhile.server.dashboard.sliders import scale

pytestmark = pytest.mark.slow_on_postgres


def lives_in(city, since):
    triple = {"subject": "Ana", "relation": "lives_in", "object": city}
    return {"text": f"Ana lives in {city}.", "valid_from": since} | triple


def test_the_scale_follows_the_dates_that_stand(site, owner):
    owner.remember([lives_in("Porto", "2020-01-01")])
    assert "1990-01-01" not in site.get("/search").text

    change = owner.remember([lives_in("Cork", "1990-01-01")])["change"]
    assert "1990-01-01" in site.get("/search").text

    site.post("/undo", change=change)
    assert "1990-01-01" not in site.get("/search").text


@pytest.mark.no_space
def test_one_far_off_year_does_not_squeeze_the_scale():
    recent = list(range(18_000, 20_000, 100))
    days = scale([-700_000, *recent], today=20_500)

    assert days[0] < -700_000 < 20_500 < days[-1]
    assert {*recent, 20_500} <= set(days)
    assert sum(day >= 18_000 for day in days) > 0.9 * len(days)


@pytest.mark.slow
def test_known_on_steps_through_the_changes_and_follows_the_ledger(page, site, memory):
    first, _ = (memory.remember([{"text": text}])["change"] for text in ("The kiln is hot.", "Tea is at four."))
    page.goto(site.url("/search"))
    slider, main = page.get_by_role("slider", name="Known on"), page.locator("main")

    slider.press("ArrowLeft")
    slider.press("ArrowLeft")
    page.wait_for_url(f"**known_at={first}")
    expect(main).to_contain_text("The kiln is hot.")
    expect(main).not_to_contain_text("Tea is at four.")
    assert page.get_by_role("textbox", name="Known on").input_value().endswith("UTC")

    page.get_by_role("button", name="Known on: back to now").click()
    expect(main).to_contain_text("Tea is at four.")
    page.go_back()
    expect(slider).to_have_value("0")

    memory.remember([{"text": "The gate is green."}])
    expect(slider).to_have_attribute("max", "3", timeout=15_000)
    expect(slider).to_have_value("0")


@pytest.mark.slow
def test_true_on_is_dragged_or_typed(page, site, memory):
    memory.remember([lives_in("Lisbon", "2015"), lives_in("Porto", "2024")])
    page.goto(site.url("/search?query=Ana"))
    slider, field = page.get_by_role("slider", name="True on"), page.get_by_role("textbox", name="True on")
    box = slider.bounding_box()

    slider.hover()
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.15, box["y"] + box["height"] / 2, steps=4)
    page.wait_for_url("**query=Ana&valid_at=201*")  # before the button is let go
    page.mouse.up()
    expect(page.locator("main [data-item]").first).to_contain_text("Lisbon")

    field.fill("the other day")
    field.press("Enter")
    expect(field).to_have_attribute("aria-invalid", "true")
    field.fill("2025-03")
    field.press("Enter")
    expect(field).to_have_value("Mar 2025")
    expect(page.locator("main [data-item]").first).to_contain_text("Porto")
