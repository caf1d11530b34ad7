import pytest
from playwright.sync_api import expect

from tests.driving import store


@pytest.mark.slow
def test_a_frame_shows_its_layers_and_what_was_observed(page, site, owner):
    store(owner, type="constraint", title="Clarity first", fields={"constraint_type": "priority"})
    for subject, relation, object in (
        ("Ana", "fills", "Editor"),
        ("Editor", "purpose", "Readers"),
        ("Clarity first", "governs", "Editor"),
        ("Shed", "contains", "Rake"),
    ):
        store(owner, f"{subject} {relation} {object}", subject=subject, relation=relation, object=object)
    store(owner, "A muddled piece went out.", type="signal", fields={"target": "Clarity first"})
    [finding] = owner.reflect(checks=["unprocessed_signals"])["findings"]
    owner.resolve([{"id": finding["id"], "verdict": "contradictory", "text": "Haste beats clarity."}])

    page.goto(site.url("/frames"))
    assert sorted(page.locator("[data-item] h2").all_inner_texts()) == ["Ana", "Editor"]
    page.get_by_role("link", name="Ana", exact=True).click()

    expect(page.locator("#purpose")).to_contain_text("Readers")
    expect(page.locator("#priorities")).to_contain_text("Clarity first")
    expect(page.locator("#mechanics")).to_contain_text("Nothing is declared yet.")
    expect(page.locator("#signals h3")).to_have_text("Contradictory · 1")
    expect(page.locator("#discrepancies")).to_contain_text("Haste beats clarity.")
    assert site.get("/frames/nobody").status_code == 404
