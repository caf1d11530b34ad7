"""Adding, editing, merging, restoring and erasing by text."""

import re

import pytest

from erstwhile import Refused
from tests.driving import store
from tests.recall.test_updates import NEW, OLD
from tests.server.dashboard.conftest import settle

pytestmark = pytest.mark.slow_on_postgres

IN_CORK = {"text": "Jon lives in Cork.", "subject": "Jon", "relation": "lives_in", "object": "Cork"}
IN_SLIGO = IN_CORK | {"text": "Jon lives in Sligo.", "object": "Sligo"}


def kept(memory, item):
    return memory.remember([item])["memories"][0]["id"]


def shown_in(response):
    return re.search('name="shown" value="(.*?)"', response.text)[1]


def undo(site, done):
    site.post(done["undo"].removeprefix("/s/default"))


def test_a_fact_is_saved_only_after_what_it_ends_was_shown(site, owner):
    old = kept(owner, IN_CORK | {"valid_from": "2019"})
    form = IN_SLIGO | {"what": "fact", "valid_from": "2024"}

    assert "Not saved yet" in site.post("/add", **form).json()["question"]
    preview = site.post("/add/preview", **form)
    assert re.search("Saving ends this.*Jon lives in Cork", preview.text, re.DOTALL)
    assert owner.status()["counts"]["claim"] == 1

    done = site.post("/add", shown=shown_in(preview), **form).json()
    assert owner.fetch(old)["status"] == "past"
    undo(site, done)
    assert owner.fetch(old)["status"] == "current"


def test_a_rule_and_a_note_are_added_without_the_fields_that_they_hide(site, owner):
    for what, kind in (("rule", "claim"), ("note", "note")):
        done = site.post("/add", what=what, text="Never push on Fridays.", subject="Jon", pinned="yes").json()
        added = owner.fetch(done["go"].rpartition("/")[2])
        assert (added["kind"], added["type"], added["pinned"], added.get("subject")) == (kind, what, True, None)


@pytest.mark.slow
def test_the_preview_follows_the_typing_and_one_click_saves_and_settles(page, site, memory):
    old = store(memory, OLD)
    page.goto(site.url("/activity"))
    page.get_by_role("link", name="Add").click()
    page.wait_for_url("**/add*")
    page.locator("textarea").fill(NEW)
    page.get_by_text("It likely outdates").wait_for()
    settle(page)
    page.get_by_role("button", name="Save, and end the older").click()
    page.locator("#toast").get_by_text("The older is ended").wait_for()

    assert memory.fetch(old["id"])["status"] == "past"


@pytest.mark.parametrize("verdict", ["coexist", "merge"])
def test_saving_and_settling_are_undone_together(site, owner, verdict):
    old = store(owner, OLD)
    form = {"what": "fact", "text": NEW}
    shown = shown_in(site.post("/add/preview", **form))
    done = site.post("/add", shown=shown, settle=f"{verdict} {old['citation']}", **form).json()
    assert "not settled" not in done["message"]
    assert "likely_outdated" not in owner.fetch(old["id"]).get("labels", [])

    undo(site, done)
    assert [hit["text"] for hit in owner.search("Kestrel port")["results"]] == [OLD]


def test_subject_start_scope_and_pin_are_edited_as_one_change(site, owner):
    id = kept(owner, IN_CORK | {"valid_from": "2019", "project": "global"})
    form = {"text": "Kim lives in Cork.", "subject": "Kim", "subject_was": "Jon", "valid_from_was": "2019"}
    form |= {"project": "personal", "project_was": "global", "pinned": "yes", "pinned_was": ""}

    assert site.post(f"/records/{id}@1/correct", valid_from="soonish", **form).json()["field"] == "valid_from"
    done = site.post(f"/records/{id}@1/correct", valid_from="March 2020", **form).json()
    edited = {"subject": "Kim", "valid_from": "2020-03", "project": "personal", "pinned": True}
    assert edited.items() <= owner.fetch(id).items()
    undo(site, done)
    assert {"subject": "Jon", "valid_from": "2019"}.items() <= owner.fetch(id).items()


def test_a_record_found_by_its_words_is_merged_in_and_taken_out_again(site, owner):
    first, second = store(owner, "The ferry is blue."), store(owner, "Our boat was painted navy.")
    assert second["citation"] in site.get(f"/records/{first['id']}/relate", query="boat").text

    site.post(f"/records/{first['citation']}/relate", other=second["citation"], **{"as": "merge"})
    assert "Unmerge" in site.get(f"/records/{first['id']}").text
    site.post(f"/records/{owner.fetch(first['id'])['citation']}/unmerge")
    assert {"id": second["id"], "status": "current"}.items() <= owner.fetch(second["id"]).items()


def test_a_project_is_merged_into_another_from_its_page(site, owner):
    moved = kept(owner, {"text": "The ferry is blue.", "project": "harbour"})
    kept(owner, {"text": "Tickets cost 4 euros.", "project": "quay"})
    path = f"/projects/{moved}/rename"
    assert '<option value="quay">' in site.get(f"/projects/{moved}").text
    assert site.post(path, name_was="harbour", name="").json()["field"] == "name"

    done = site.post(path, name_was="harbour", name="quay").json()
    assert owner.fetch(moved)["project"] == "quay"
    undo(site, done)
    assert owner.fetch(moved)["project"] == "harbour"


def test_only_the_owner_restores_a_retracted_record(site, owner, memory):
    claim = store(owner, "The ferry is blue.")
    site.post(f"/records/{claim['citation']}/retract")
    with pytest.raises(Refused, match="is retracted"):
        memory.revise([{"id": claim["id"], "action": "restore"}])

    assert "/restore" in site.get(f"/records/{claim['id']}").text
    site.post(f"/records/{claim['citation']}/restore")
    assert owner.fetch(claim["id"])["status"] == "current"


def test_erasing_by_text_takes_what_was_shown_and_no_more(site, owner):
    store(owner, "The flat is in Alder Road.")
    store(owner, "The ferry is blue.")
    form = {"matching": "alder road", "confirmation": "erase"}
    assert site.post("/erase/preview", matching="a").json()["field"] == "matching"
    shown = shown_in(site.post("/erase/preview", **form))
    store(owner, "Alder Road floods in winter.")

    assert "more would go" in site.post("/erase", shown=shown, **form).json()["error"]
    site.post("/erase", shown=shown_in(site.post("/erase/preview", **form)), **form)
    assert owner.status()["counts"]["claim"] == 1
