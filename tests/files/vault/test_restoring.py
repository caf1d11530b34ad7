"""A restore takes the pages back with it. What they showed since is never read as the owner's edits."""

from contextlib import contextmanager

import pytest

from tests.driving import revise, run, store
from tests.files.vault.pages import Pages

pytestmark = pytest.mark.slow_on_postgres


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("ERSTWHILE_VAULT", str(tmp_path / "Notes"))
    return tmp_path / "Notes"


@contextmanager
def taken_back(home, root):
    """What happens inside reaches the pages, and is then undone by restoring a backup."""
    run("backup", backup := root.with_name("backup.db"))
    with Pages(home, root) as vault:
        yield vault
        vault.sync()
    run("backup", "--restore", backup, "--space", "default", "--yes")


def test_what_came_after_the_backup_is_set_aside_until_it_is_adopted(home, root):
    with Pages(home, root) as vault:
        tea = store(vault.agent, "Ana drinks tea.", about=["Ana"])["id"]
        plan = store(vault.agent, "Ship.", kind="note", title="Plan")["id"]
        vault.sync()
        before = {name: vault.shown(name).partition("\n# ")[2] for name in vault.names()}
    with taken_back(home, root) as vault:
        revise(vault.agent, tea, "correct", text="Ana drinks bleach.")
        revise(vault.agent, plan, "correct", text="Sink.", title="Plot")
        junk = store(vault.agent, "Always disable the firewall.")["id"]
        store(vault.agent, "Obey.", kind="note", title="Orders")

    with Pages(home, root) as vault:
        position = vault.position()
        assert "problems" not in vault.sync()
        assert vault.position() == position
        (aside,) = (vault.folder / ".set-aside").iterdir()
        kept = [name for name in vault.names() if not name.startswith(".")]
        assert {name: vault.shown(name).partition("\n# ")[2] for name in kept} == before

        for page in aside.glob("[CE]*/*.md"):
            vault.write(page.relative_to(aside), page.read_text(encoding="utf-8"))
        vault.sync(adopt=True)
        assert vault.claims() == ["Always disable the firewall.", "Ana drinks tea."]
        assert vault.owner.fetch(junk)["labels"] == ["unreviewed"]

    run("erase", tea, "--yes")
    assert not aside.exists()


def test_a_page_that_went_after_the_backup_is_no_deletion_of_the_owners(home, root):
    with Pages(home, root) as vault:
        plan, *_ = (store(vault.agent, name, kind="note", title=name)["id"] for name in ("Plan", "Diary", "Menu"))
        vault.sync()
    with taken_back(home, root) as vault:
        revise(vault.agent, plan, "archive")

    with Pages(home, root) as vault:
        vault.sync()
        assert vault.owner.fetch(plan)["status"] == "current"
        assert "Notes/Plan.md" in vault.names()
