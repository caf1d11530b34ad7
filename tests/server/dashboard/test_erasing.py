"""The erasure's page shows the copies, and lets the owner keep them."""

import pytest

from erstwhile.store import backups
from erstwhile.system.settings import load_settings
from tests.driving import in_store, run, store


@pytest.mark.slow
@pytest.mark.sqlite
@pytest.mark.parametrize("keeps", [False, True])
def test_the_preview_names_the_copies_and_takes_them_unless_told_not_to(page, site, owner, keeps):
    owner.ingest(title="Chat", messages=[{"speaker": "Rui", "text": "Well, the flat is in Alder Road."}])
    claim = store(owner, "The flat is in Alder Road.")
    run("backup", "--restore", backups.back_up(load_settings(), "default"), "--space", "scratch", "--yes")

    page.goto(site.url(f"/records/{claim['id']}/erase"))
    page.get_by_text("These hold the very sentence").wait_for()
    assert "scratch" in page.locator("section", has_text="restored from this one").inner_text()
    if keeps:
        page.get_by_role("link", name="Keep them").click()
        page.get_by_text("These hold the same words, and stay").wait_for()
    page.get_by_label("to confirm").fill("erase")
    page.keyboard.press("Enter")
    page.locator("#toast").get_by_text("Erased for good").wait_for()

    for space in ("default", "scratch"):
        assert in_store("SELECT id FROM records WHERE kind = 'claim'", space=space) == []
        assert bool(in_store("SELECT id FROM passages", space=space)) == keeps
