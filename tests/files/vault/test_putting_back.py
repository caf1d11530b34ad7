"""Putting a file back takes back what was done through it, and nothing else."""

import shutil

import pytest

from tests.driving import revise, run, store
from tests.files.vault.pages import Pages

pytestmark = pytest.mark.slow_on_postgres

ANA, PLAN = "Entities/Ana.md", "Notes/Plan.md"


@pytest.fixture
def vault(home, tmp_path):
    with Pages(home, tmp_path / "Notes") as pages:
        yield pages


@pytest.fixture
def ids(vault):
    agent = vault.agent
    stored = {
        "home": store(agent, "Ana lives in Faro.", subject="Ana", relation="lives_in", object="Faro"),
        "tea": store(agent, "Ana drinks tea.", about=["Ana"]),
        "office": store(agent, "The office closes at six."),
        "lunch": store(agent, "Lunch is at noon."),
        "plan": store(agent, "First.\n\nSecond.\n\nLast.", kind="note", title="Plan", tags=["x"]),
        "lesson": store(agent, "Freeze it.", type="lesson", title="Clocks"),
    }
    vault.opened("guest", "agent", mode="inbox").remember([{"kind": "note", "title": "Idea", "text": "Ship."}])
    vault.sync()
    return {name: one["id"] for name, one in stored.items()}


def pages(vault):
    """What every page shows, without the change that it was rendered from."""
    lines = {name: vault.shown(name).splitlines() for name in vault.names()}
    return {name: [line for line in some if not line.startswith("change:")] for name, some in lines.items()}


def month(vault):
    return next(name for name in vault.names() if name.startswith("Claims/"))


@pytest.mark.slow
@pytest.mark.parametrize("path", ["Claims", "Entities", "Notes", "Lessons", "_inbox", ANA, ""])
def test_what_was_moved_away_for_some_syncs_comes_back(vault, ids, tmp_path, path):
    (vault.root / "Mine.md").write_text("A note of the owner's.")
    vault.sync()
    before = pages(vault)
    (vault.folder / path).rename(tmp_path / "away")
    vault.sync()
    vault.sync()
    shutil.rmtree(vault.folder / path, ignore_errors=True)
    (tmp_path / "away").rename(vault.folder / path)

    assert "problems" not in vault.sync()
    assert pages(vault) == before
    assert {vault.owner.fetch(id)["status"] for id in ids.values()} == {"current"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (ANA, "Ana drinks tea.", None),
        (ANA, "drinks tea", "drinks mate"),
        (ANA, "lives in Faro.", "travels a lot."),
        (ANA, "Ana drinks tea. · *", "Ana drinks tea. · *from 2020, "),
        (ANA, "## Current", "## Past"),
        (ANA, "## Current", "Rows at dawn.\n\n## Current"),
        (PLAN, "Second.", "Middle."),
        (PLAN, "First.\n\nSecond.\n\nLast.", ""),
        (PLAN, "tags: [x]", "tags: [y]"),
        (PLAN, "project: global", "project: app"),
        (PLAN, "# Plan", "# Scheme"),
    ],
)
def test_checking_out_the_folder_undoes_an_edit(vault, ids, tmp_path, path, old, new):
    before = pages(vault)
    shutil.copytree(vault.folder, tmp_path / "committed")
    vault.edit(path, vault.line(path, old) if new is None else old, new or "")
    vault.sync()
    assert pages(vault) != before
    shutil.rmtree(vault.folder)
    shutil.copytree(tmp_path / "committed", vault.folder)

    assert "problems" not in vault.sync()
    assert pages(vault) == before


def test_undo_and_redo_in_an_editor(vault, ids):
    original = vault.read(PLAN)
    for typed in ("Seco", "Second thoughts."):
        vault.write(PLAN, original.replace("Second.", typed))
        vault.sync()
    edited = vault.read(PLAN)

    for text, middle in [(edited, "Second thoughts."), (original, "Second."), (edited, "Second thoughts.")]:
        vault.write(PLAN, text)
        vault.sync()
        assert vault.owner.fetch(ids["plan"])["text"] == f"First.\n\n{middle}\n\nLast."


def test_what_was_retracted_or_erased_by_other_means_stays_away(vault, ids):
    path = month(vault)
    text, entity = vault.read(path), vault.read(ANA)
    (vault.folder / path).unlink()
    vault.edit(ANA, vault.line(ANA, "tea"), "")
    vault.sync()
    revise(vault.owner, ids["office"], "retract")
    revise(vault.agent, store(vault.agent, "Ana drinks tea.", about=["Ana"])["id"], "retract")
    run("erase", ids["home"], "--yes")
    vault.write(path, text)
    vault.write(ANA, entity)
    vault.sync()

    assert vault.claims() == ["Lunch is at noon."]
    assert "Faro" not in vault.read(ANA)


def test_an_old_buffer_does_not_add_an_erased_line_again(vault, ids):
    vault.write(ANA, buffer := vault.read(ANA) + "- Ana owes Quokka money.\n")
    vault.sync()
    run("erase", "--matching", "Quokka", "--yes")
    vault.write(ANA, buffer)

    assert "erased" in vault.sync()["problems"][0]["problem"]
    assert "Quokka" not in str(vault.claims())


def test_a_returned_page_with_nothing_to_show_is_set_aside(vault, ids):
    text = vault.read(PLAN) + "Typed later.\n"
    revise(vault.agent, ids["plan"], "retract")
    vault.sync()
    vault.write(PLAN, text)

    assert ".set-aside" in vault.sync()["warning"]
    assert vault.owner.fetch(ids["plan"])["status"] == "retracted"
    assert [page.read_text() for page in vault.folder.glob(".set-aside/*/Notes/Plan.md")] == [text]


def test_an_old_buffer_of_another_page_brings_nothing_back(vault, ids):
    buffer = vault.read("Entities/Faro.md") + "- Faro is sunny.\n"
    vault.edit(ANA, vault.line(ANA, "Faro."), "")
    vault.sync()
    vault.write("Entities/Faro.md", buffer)
    vault.sync()

    assert vault.owner.fetch(ids["home"])["status"] == "retracted"


def test_a_later_correction_by_other_means_stays(vault, ids):
    entity, plan = vault.read(ANA), vault.read(PLAN)
    vault.edit(ANA, "tea.", "mate.")
    vault.edit(PLAN, "Last.", "Mine.")
    vault.sync()
    revise(vault.owner, ids["tea"], "correct", text="Ana drinks gin.")
    revise(vault.owner, ids["plan"], "correct", text="Start.\n\nSecond.\n\nMine.")
    vault.write(ANA, entity)
    vault.write(PLAN, plan)
    vault.sync()

    assert vault.owner.fetch(ids["tea"])["text"] == "Ana drinks gin."
    assert vault.owner.fetch(ids["plan"])["text"] == "Start.\n\nSecond.\n\nLast."


def test_the_proposal_to_remove_many_lapses_when_their_folder_returns(vault, ids, tmp_path):
    vault.agent.remember([{"text": f"Boat {number} is blue."} for number in range(21)])
    vault.sync()
    (vault.folder / "Claims").rename(tmp_path / "away")
    (proposal,) = vault.sync()["proposals"]
    vault.sync()
    (tmp_path / "away").rename(vault.folder / "Claims")
    vault.sync()

    assert proposal not in run("review", "list").stdout
    assert len(vault.claims()) == 25


def test_a_property_that_is_put_back_brings_its_own_claim_back(vault):
    film, text = vault.root / "Alien.md", '---\ndirector: "[[Scott]]"\nwriter: "[[Dan]]"\n---\nIn space.\n'
    film.parent.mkdir()
    film.write_text(text)
    vault.sync()
    director, writer = sorted(vault.owner.search(kinds=["claim"])["results"], key=lambda hit: hit["text"])
    revise(vault.owner, writer["id"], "retract")
    for version in ("In space.\n", text):
        film.write_text(version)
        vault.sync()

    assert [hit["id"] for hit in vault.owner.search(kinds=["claim"])["results"]] == [director["id"]]
