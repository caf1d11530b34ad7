import re

import pytest

from erstwhile.model.records import Assertion, new_id
from erstwhile.model.time.dates import parse_moment
from erstwhile.model.time.periods import spans_of
from erstwhile.server.dashboard.period_bars import axis_for, bar
from tests.server.dashboard.conftest import settle

pytestmark = pytest.mark.slow_on_postgres

NOW = parse_moment("2026-06-01").earliest


def works_at(firm, **more):
    return {"text": f"Rui works at {firm}.", "subject": "Rui", "relation": "works_at", "object": firm} | more


def kept(memory, item):
    return memory.remember([item])["memories"][0]["id"]


def test_a_claim_shows_its_evidence_succession_and_history(site, owner):
    source = owner.ingest(title="Minutes", publisher="Gazette", text="We met. Rui joined\nQuay in 2019. We left.")
    evidence = [{"passage": source["source"], "quote": "Rui joined Quay"}]
    id = kept(owner, works_at("Quay", valid_from="2019", evidence=evidence))
    later = owner.remember([works_at("Tide", valid_from="2024-06")])
    owner.revise([{"id": id, "action": "correct", "text": "Rui works nights at Quay."}])

    shown = site.get(f"/records/{id}").text
    for page in (shown, *(site.get(f"/records/{one}").text for one in (source["source"], source["passages"][0]["id"]))):
        assert "We met. <mark>Rui joined\nQuay</mark> in 2019." in page
    assert "from 2019 until 2024-06</span>; ended by the next value" in shown
    assert re.search("<ins>.?nights.?</ins>", shown)
    assert "1 independent source" in shown
    for earlier in (site.get(f"/records/{id}@1"), site.get(f"/records/{id}", known_at=later["change"])):
        assert '<h1 class="said">Rui works at Quay.</h1>' in earlier.text
        assert "/correct" not in earlier.text
    entity = site.get(f"/records/{owner.fetch('Rui')['id']}").text
    assert re.search("What holds now.*at Tide.*What held before.*at Quay", entity, re.DOTALL)


def test_what_is_not_there_says_why(site, owner):
    first = owner.remember([works_at("Quay")])
    id = kept(owner, {"text": "The ferry is blue."})
    for response, words in (
        (site.get(f"/records/{id}", known_at=first["change"]), "know this yet"),
        (site.get(f"/records/{id}@9"), "has no revision 9"),
        (site.get(f"/records/{new_id()}"), "No record has this id"),
        (site.get("/records/Rui"), "not the id of a record"),
    ):
        assert (response.status_code, words in response.text) == (404, True)


def test_long_texts_page(site, owner):
    note = kept(owner, {"kind": "note", "title": "Log", "text": "Calm sea. " * 2000 + "Land ahead."})
    talk = owner.ingest(title="Talk", messages=[{"speaker": "Rui", "text": f"Line {n}."} for n in range(121)])["source"]

    assert "offset=20000" in site.get(f"/records/{note}").text
    assert '<div class="card said">Land ahead.</div>' in site.get(f"/records/{note}", offset=20_000).text
    assert "offset=120" in site.get(f"/records/{talk}").text
    assert re.findall(r"Line \d+", site.get(f"/records/{talk}", offset=120).text) == ["Line 120"]


@pytest.mark.parametrize(
    ("start", "end", "looks", "tips"),
    [
        ("2019", "", {"imprecise", "held", "open"}, ["open"]),
        ("2019", "2019", {"imprecise"}, []),
        ("2019", "unknown", {"imprecise", "held", "unplaced"}, ["unknown"]),
        ("label:the merger", "label:the strike", {"unplaced", "held"}, ["label", "label"]),
        ("0001", "9999", {"imprecise", "held"}, []),
    ],
)
@pytest.mark.no_space
def test_each_kind_of_end_has_its_own_look(start, end, looks, tips):
    spans = spans_of("c", [Assertion(record="c", speaker="Rui", said_at=NOW, valid_from=start, valid_until=end)])
    axis = axis_for(spans, NOW)
    drawn = bar(spans[0], axis, NOW)

    assert {stretch.look for stretch in drawn.stretches} == looks
    assert [name for name, _ in drawn.tips] == tips
    assert all(0 <= stretch.x < stretch.x + stretch.width <= 100 for stretch in drawn.stretches)
    assert len(axis.ticks()) > 1


def test_each_action_can_be_undone(site, owner):
    id = kept(owner, works_at("Quay", valid_from="2019"))
    for verb, fields, changed in (
        ("end", {"until": "March 2021"}, {"status": "past", "valid_until": "2021-03"}),
        ("retract", {}, {"status": "retracted"}),
        ("correct", {"text": "Rui works at Tide.", "target": "Tide", "target_was": "Quay"}, {"object": "Tide"}),
    ):
        done = site.post(f"/records/{id}@1/{verb}", **fields).json()
        assert changed.items() <= owner.fetch(id).items()
        site.post(done["undo"].removeprefix("/s/default"))
        assert {"status": "current", "object": "Quay"}.items() <= owner.fetch(id).items()


@pytest.mark.slow
def test_correcting_keeps_every_other_character_and_refuses_a_stale_form(page, site, owner):
    text = "\n  # Plan\r\n\r\nzero\u200bwidth </textarea> &amp;\rold mac\r\nsail at 9\r\n"
    id = kept(owner, {"kind": "note", "title": "Plan", "text": text})
    page.goto(site.url(f"/records/{id}"))
    page.keyboard.press("c")
    box, save = page.locator("textarea[name=text]"), page.get_by_role("button", name="Save the changes")
    save.click()
    page.get_by_text("Nothing was changed").wait_for()
    box.fill(box.input_value().replace("at 9", "at 10"))
    save.click()
    page.get_by_text("Corrected.").wait_for()
    settle(page)
    assert owner.fetch(id)["text"] == text.replace("at 9", "at 10")

    for key, words, status in (
        ("a", "Archived.", "archived"),
        ("a", "Restored.", "current"),
        ("u", "Undone.", "archived"),
    ):
        page.keyboard.press(key)
        page.locator("#toast").get_by_text(words).wait_for()
        assert owner.fetch(id)["status"] == status
        settle(page)
    page.keyboard.press("a")
    page.get_by_text("Restored.").wait_for()

    page.keyboard.press("c")
    box.fill("Mine.")
    owner.revise([{"id": id, "action": "correct", "text": "Theirs."}])
    save.click()
    page.get_by_text("It was revised since").wait_for()
    assert (box.input_value(), owner.fetch(id)["text"]) == ("Mine.", "Theirs.")


@pytest.mark.slow
def test_correcting_only_the_sentence_asks_about_the_fields(page, site, owner):
    id = kept(owner, works_at("Quay", valid_from="2019"))
    page.goto(site.url(f"/records/{id}"))
    page.keyboard.press("c")
    page.locator("textarea[name=text]").fill("Rui works at the harbour firm.")
    save = page.get_by_role("button", name="Save the changes")
    save.click()
    page.get_by_text("doesn't name “Quay”").wait_for()
    assert owner.fetch(id)["text"] == "Rui works at Quay."

    page.get_by_label("Keep the fields").check()
    save.click()
    page.get_by_text("Corrected.").wait_for()
    kept(owner, works_at("Tide", valid_from="2024"))

    assert {"text": "Rui works at the harbour firm.", "status": "past"}.items() <= owner.fetch(id).items()


def test_the_form_changes_drops_and_restores_a_triple(site, owner):
    id = kept(owner, works_at("Quay"))

    def correct(text, **fields):
        assert "Corrected" in site.post(f"/records/{owner.fetch(id)['citation']}/correct", text=text, **fields).text
        return [owner.fetch(id).get(name) for name in ("subject", "relation", "object")]

    assert "“Rui”" in site.post(f"/records/{id}@1/correct", text="Kim works at Quay.").json()["question"]
    assert correct("Kim works at Quay.", subject="Kim", subject_was="Rui") == ["Kim", "works_at", "Quay"]
    assert correct("Quay is hiring.", triple="drop") == [None, None, None]
    assert correct("Rui is at Tide.", subject="Rui", relation="works_at", target="Tide") == ["Rui", "works_at", "Tide"]


def test_ending_again_without_a_date_keeps_the_date(site, owner):
    id = kept(owner, works_at("Quay", valid_from="2019"))
    site.post(f"/records/{id}@1/end", until="2021-03")

    assert 'name="until" value="2021-03"' in site.get(f"/records/{id}").text
    assert "ended already" in site.post(f"/records/{id}@1/end", until="").json()["error"]
    owner.revise([{"id": id, "action": "end"}])
    owner.revise([{"id": id, "action": "end", "evidence": [{"url": "https://example.org/farewell"}]}])
    assert owner.fetch(id)["valid_until"] == "2021-03"


def test_erasing_takes_no_more_than_was_previewed(site, owner):
    kept(owner, works_at("Quay"))
    path = f"/records/{owner.fetch('Rui')['id']}/erase"
    shown = re.search('name="shown" value="(.*?)"', site.get(path).text)[1]

    assert "to confirm" in site.post(path, shown=shown, confirmation="yes").json()["error"]
    assert "more would go" in site.post(path, confirmation="erase").json()["error"]
    kept(owner, {"text": "Rui sails.", "about": ["Rui"]})
    assert "more would go" in site.post(path, shown=shown, confirmation="erase").json()["error"]
    assert owner.status()["counts"]["claim"] == 2


@pytest.mark.slow
def test_erasing_leaves_no_text_and_no_way_back(page, site, owner, engine):
    source = owner.ingest(
        title="Chat", messages=[{"speaker": "Rui", "text": t} for t in ("Hello.", "It is Alder Road.")]
    )
    passage = source["passages"][1]["id"]
    id = kept(owner, {"text": "The flat is in Alder Road.", "evidence": [{"passage": passage}]})
    seen = []
    page.on("request", lambda request: seen.append(request.url))
    page.goto(site.url(f"/records/{id}"))
    for link in ("Erase…", "Include them"):
        seen.append(page.title())
        page.get_by_role("link", name=link).click()
    page.get_by_text("This goes: 1 claim, 1 passage").wait_for()
    page.wait_for_load_state()
    page.get_by_label("to confirm").fill("erase")
    page.keyboard.press("Enter")
    page.locator("#toast").get_by_text("Erased for good" if engine == "sqlite" else "It may remain").wait_for()

    assert page.locator("#toast button").is_hidden()
    assert "Alder" not in " ".join([*seen, page.content()])
    for gone in (site.get(f"/records/{id}"), site.get(f"/records/{passage}"), site.get(f"/records/{id}/erase")):
        assert (gone.status_code, "was erased" in gone.text) == (404, True)
