import re
from html import unescape

import pytest

from erstwhile import Memory
from tests.driving import revise, run_json, store

pytestmark = pytest.mark.sqlite


def undo_addresses(text):
    return [unescape(address) for address in re.findall(r'action="/s/default(/undo\?.*?)"', text)]


@pytest.fixture
def batch(owner, tmp_path):
    for name, text in (("ships.md", "We ship on Fridays."), ("gate.md", "The gate is green.")):
        (tmp_path / name).write_text(text)
    return run_json("import", str(tmp_path / "ships.md"), str(tmp_path / "gate.md"))["batch"]


def test_an_import_that_a_claim_cites_is_undone_with_it(site, owner, batch):
    passage = owner.search("ship Fridays", kinds=["passage"])["results"][0]["id"]
    store(owner, "Shipping is <b>weekly</b>.", evidence=[{"passage": passage}])

    blocked = site.client.get(site.post("/undo", change=batch).json()["go"]).text
    assert "Shipping is &lt;b&gt;weekly" in blocked
    assert "Undo both" in blocked
    assert owner.search("weekly", kinds=["claim"])["results"]

    undone = site.client.get(site.post(undo_addresses(blocked)[0]).json()["go"]).text
    assert not owner.search()["results"]
    assert "This batch has been undone" in undone
    assert not undo_addresses(undone)
    assert "undid changes to 3 records" in site.get("/activity").text
    assert site.post("/undo", change=batch).json()["message"] == "That was undone already."


def test_an_undone_change_looks_undone_until_it_is_brought_back(site, owner):
    claim = store(owner, "Tea is at four.")
    change = revise(owner, claim["id"], "correct", text="Tea is at five.")["change"]
    undo = revise(owner, change, "undo")["change"]

    for shown in (site.get("/activity", change=change), site.get("/timeline", clock="record")):
        assert shown.text.count("since undone") == 1
        assert not undo_addresses(shown.text)
    revise(owner, undo, "undo")
    assert undo_addresses(site.get("/activity", change=change).text) == [f"/undo?change={change}"]
    assert "since undone" in site.get("/activity", change=undo).text


def test_an_accepted_proposal_looks_undone_in_review_too(site):
    with Memory(actor="cursor", mode="inbox") as agent:
        proposal = agent.remember([{"text": "Shelf 1 is full."}])["proposal"]
    run_json("review", "accept", proposal)
    assert "Undo, and put back" in site.get("/review", tab="decided").text

    site.post(undo_addresses(site.get("/activity").text)[0])

    decided = site.get("/review", tab="decided").text
    assert "since undone" in decided
    assert "Undo, and put back" not in decided
    site.post("/review/undo", id=proposal)
    assert "Shelf 1 is full." in site.get("/review").text
