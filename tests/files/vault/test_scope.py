"""Nothing that comes from the vault is global unless it says so, and nothing private or erased is kept."""

import pytest

from erstwhile.files.vault.pages.push import Push
from tests.driving import revise, run, store
from tests.files.vault.pages import Pages

pytestmark = pytest.mark.slow_on_postgres

ANA = "Entities/Ana.md"


@pytest.fixture
def vault(home, tmp_path):
    with Pages(home, tmp_path / "Notes") as pages:
        store(pages.agent, "Ana drinks tea.", about=["Ana"], project="global")
        pages.sync()
        yield pages


def project(vault, name):
    with vault.owner.session.space().view() as view:
        return next(record.project for record in view.records(status="active") if name in (record.title, record.text))


@pytest.fixture(params=["personal", "example.test/acme/shop"])
def expected(request, tmp_path):
    """Makes the repository before anybody works in it, since a folder that was worked in keeps its project's name."""
    if request.param != "personal":
        (tmp_path / ".git").mkdir()
        (tmp_path / ".git" / "config").write_text('[remote "origin"]\nurl = https://example.test/acme/shop.git\n')
    return request.param


def test_notes_lines_and_files_belong_to_the_vaults_repository_or_are_personal(expected, vault):
    (vault.root / "Alien.md").write_text('---\ndirector: "[[Scott]]"\nproject: "[[Films]]"\n---\nIn space.\n')
    vault.write("Idea.md", "Build a boat.\n")
    vault.write(ANA, vault.read(ANA) + "- Ana rows.\n- Ana sings. · *global*\n")
    vault.sync()

    assert {project(vault, name) for name in ("Alien", "Alien, director: Scott", "Idea", "Ana rows.")} == {expected}
    assert project(vault, "Ana sings.") == "global"
    assert f"- Ana rows. · *{expected}* ^" in vault.read(ANA)


def test_a_property_or_a_lines_italics_move_a_record(vault):
    for name in ("app", "global"):
        (vault.root / "Alien.md").write_text(f'---\ndirector: "[[Scott]]"\nproject: {name}\n---\nIn space.\n')
        vault.sync()
        assert project(vault, "Alien") == project(vault, "Alien, director: Scott") == name

    vault.edit(ANA, "*global,", "*personal,")
    vault.sync()
    assert project(vault, "Ana drinks tea.") == "personal"


def test_a_page_that_names_no_project_moves_nothing(vault):
    as_first_released = vault.read(ANA).replace("*global, ", "*").replace('"project":"global",', "")
    revise(vault.owner, vault.owner.search(kinds=["claim"])["results"][0]["id"], "amend", project="personal")
    position = vault.position()
    vault.write(ANA, as_first_released)

    assert "problems" not in vault.sync()
    assert vault.position() == position


def test_private_text_is_neither_kept_nor_destroyed(vault):
    (vault.root / "Diary.md").write_text("Sunny.\n<private>\n# Quokka\n#quokka [[Quokka]]\n</private>\nRain later.\n")
    vault.write("Idea.md", idea := "Build a boat. <private>For Quokka.</private>\n")

    assert "<private>" in vault.sync()["problems"][0]["problem"]
    assert "quokka" not in str(vault.owner.fetch("Diary")).lower()
    assert "Rain later." in vault.owner.fetch("Diary")["text"]
    assert vault.read("Idea.md") == idea


def test_a_file_is_read_again_after_a_word_of_it_was_erased(vault):
    note = vault.root / "Diary.md"
    note.write_text("# May\n\nSailed to Faro.\n\n# June\n\nMet Quokka at the harbour.\n")
    vault.sync()
    run("erase", "--matching", "Quokka", "--yes")

    assert "erased text" in vault.sync()["problems"][0]["problem"]
    assert "Quokka" not in vault.owner.fetch("Diary")["text"]
    assert "hold erased text" in run("doctor", check=False).stdout

    note.write_text(cleaned := "# May\n\nSailed to Faro.\n\n# June\n\nMet a friend at the harbour.\n")
    assert "problems" not in vault.sync()
    assert vault.owner.fetch("Diary")["text"] == cleaned


@pytest.mark.postgres
def test_an_erasure_in_another_home_during_the_first_sync_leaves_no_page(home, tmp_path, monkeypatch):
    write_all = Push._write_all

    def erase_first(push, *rendered):
        monkeypatch.setattr(Push, "_write_all", write_all)
        run("erase", id, "--yes", env={"ERSTWHILE_HOME": str(tmp_path / "other")}, check=False)
        return write_all(push, *rendered)

    with Pages(home, tmp_path / "Notes") as vault:
        id = store(vault.agent, "Quokka owes Ana money.", kind="note", title="Debt")["id"]
        store(vault.agent, "Ship.", kind="note", title="Plan")
        monkeypatch.setattr(Push, "_write_all", erase_first)
        vault.sync()

        assert vault.names() == ["Notes/Plan.md"]
