"""`erase --projects` takes all that was said there, and nothing that was said elsewhere."""

import pytest

from erstwhile import Memory
from erstwhile.clients.doctor.index import check_index
from erstwhile.clients.hooks.capture import tie_in
from erstwhile.model.errors import NotFound
from erstwhile.store import backups
from erstwhile.system.settings import load_settings
from tests.app.erase.scanning import holding
from tests.driving import revise, store, texts

ACME = "git.example.test/wallabyco/shop"


@pytest.mark.slow
def test_all_that_was_said_in_a_project_goes(home, owner, erase):
    with Memory(actor="tester", project="oldnumbat") as former:
        store(former, "The shop is Bilbyish.")
        revise(former, "oldnumbat", "rename_project", project=ACME)
    with Memory(actor="tester", project=ACME) as there, Memory(actor="tester", project="web") as elsewhere:
        shared = store(elsewhere, "Payments uses Redis.", subject="Payments", relation="uses", object="Redis")
        both = store(elsewhere, "Prefers short answers.", project="global")
        store(there, "Prefers short answers.", project="global", evidence=[{"url": "https://example.test/Dunnartish"}])
        everywhere = store(there, "Likes Quokkalizing.", project="global")
        store(there, "Zanzibella leads it.", subject="Zanzibella", relation="leads", object="Payments")
        store(there, "A Wombatish manager.", kind="entity", title="Zanzibella")
        store(there, "The Echidnaish service.", kind="entity", title="Payments")
        doubt = revise(there, shared["id"], "end", reason="Potoroos told me")
        there.ingest(title="Chat", messages=[{"speaker": "Ana", "text": "We are Bandicooting"}])
        tie_in(owner.session.space(), owner.session.change_context("tie"), {doubt["change"]: {"branch": "Kookaburra"}})
    with Memory(actor="guest", project=ACME, mode="inbox") as guest:
        store(guest, "Cassowaries are due.", project="global")
    backups.back_up(load_settings(), "default")

    done = erase(projects=[ACME])

    assert [row["id"] for row in done["said_there"]] == [everywhere["id"]]
    words = "wallabyco oldnumbat Bilbyish Dunnartish Quokkalizing Zanzibella Wombatish Echidnaish Potoroos"
    for word in [*words.split(), "Bandicooting", "Kookaburra", "Cassowaries"]:
        assert holding(home, word) == [], word
    assert owner.fetch(shared["id"])["status"] == owner.fetch(both["id"])["status"] == "current"
    assert "Payments uses Redis." in texts(owner.search("Payments"))
    assert check_index(load_settings(), "default").status == "ok"


def test_a_record_that_was_moved_to_another_project_stays(home, owner, erase):
    with Memory(actor="tester", project=ACME) as there:
        moved = store(there, "The site is static.")
        revise(there, moved["id"], "amend", project="web")
    backups.back_up(load_settings(), "default")

    erase(projects=[ACME])

    assert owner.fetch(moved["id"])["project"] == "web"
    assert holding(home, "wallabyco") == []


@pytest.mark.parametrize("name", ["shop", "./shop", "/code/shop/"])
def test_a_short_name_or_a_folder_is_refused_with_the_projects_name(owner, erase, name):
    store(owner, "The site is static.", project=ACME)

    with pytest.raises(NotFound, match=f"Did you mean {ACME}"):
        erase(projects=[name])
    assert "The site is static." in texts(owner.search("static site"))
