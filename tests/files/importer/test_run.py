import io
import json
import tarfile
import zipfile
from pathlib import Path

import pytest

from erstwhile import Memory
from erstwhile.files import readers
from erstwhile.files.importer.run import Import
from erstwhile.model.errors import Refused
from erstwhile.model.records import Author
from erstwhile.system.settings import load_settings
from erstwhile.writing.commit import ChangeContext
from tests.driving import run, run_json, spaces, texts

ROUTES = (
    '[[routes]]\nfolder = "{0}/files/diary"\nspace = "ignore"\n[[routes]]\nfolder = "{0}/files/job"\nspace = "work"\n'
)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def imported(*paths, progress=lambda *_: None):
    return (
        Import(load_settings(), ChangeContext(Author("ana", "cli", "owner"), "import"), "")
        .run([Path(path) for path in paths], progress)
        .as_reply()
    )


def test_nested_archives_are_read_in_place_and_a_bad_member_is_named(memory):
    Path("a.zip").write_bytes(
        zipped({"../../out.md": "Otters swim.", "b.zip": zipped({"c.md": "Badgers dig."}), "bad.zip": b"PK\x03\x04"})
    )
    with tarfile.open("all.tgz", "w:gz") as archive:
        archive.add("a.zip")

    reply = imported("all.tgz")

    assert sorted(texts(memory.search("otters badgers"))) == ["Badgers dig.", "Otters swim."]
    assert ["bad.zip: it is damaged" in failure["error"] for failure in reply["failed"]] == [True]
    assert not list(Path.cwd().parent.glob("out.md"))


def test_archives_past_a_limit_or_without_anything_known_are_refused():
    bomb = bytearray(zipped({"a.txt": "words"}))
    size = bomb.index(b"PK\x01\x02") + 24
    bomb[size : size + 4] = (2 * 10**9).to_bytes(4, "little")
    deep = b"words"
    for _ in range(6):
        deep = zipped({"inner": deep})

    for content, cause in [(bomb, "1 GB"), (deep, "deeper"), (zipped({"a.bin": bytes(99)}), "known format")]:
        Path("a.zip").write_bytes(content)
        (failure,) = imported("a.zip")["failed"]
        assert failure["named"]
        assert cause in failure["error"]


@pytest.mark.slow
def test_routes_and_ignore_files_decide_and_each_space_has_its_undo(home):
    write(home / "config.toml", ROUTES.format(Path.cwd().as_posix()))
    for name in ("diary/a.md", "job/b.md", "c.md", "build/d.md"):
        write(f"files/{name}", f"Words of {name}")
    write("files/.gitignore", "build/\n")

    rehearsal = run_json("import", "files", "--dry-run")
    assert (rehearsal["sources"], rehearsal["spaces"]) == (2, ["default", "work"])
    assert not (home / "spaces").exists() and not spaces()

    report = run("import", "files", "--no-embed").stdout
    with Memory(space="work") as work:
        assert texts(work.search("words")) == ["Words of job/b.md"]
    for command in report.split("Undo with: erstwhile ")[1:]:
        run(*command.split())
    assert imported("files")["sources"] == 2


def test_an_interrupted_import_goes_on_in_its_batch_without_reading_finished_files(memory, monkeypatch):
    for name in "abc":
        write(f"files/{name}.md", f"Words of {name}")

    def interrupt(done, *_):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        imported("files", progress=interrupt)
    opened, read = [], readers.read
    monkeypatch.setattr(readers, "read", lambda path, *rest: opened.append(path.name) or read(path, *rest))
    reply = imported("files")

    assert (opened, reply["unchanged"]) == (["c.md"], 2)
    run("undo", reply["batch"])
    assert texts(memory.search("words")) == []


def test_an_agent_ingests_only_what_the_owner_allows(home, memory):
    for name in ("files/a.md", "files/.env.md", "files/diary/b.md", "files/job/c.md", "private.md"):
        write(name, f"# Title\n\nWords of {name}")
    Path("files/link.md").symlink_to(Path("private.md").absolute())
    with pytest.raises(Refused, match="ingest_folders"):
        memory.ingest(path="files/a.md")
    here = Path.cwd().as_posix()
    write(home / "config.toml", f"ingest_folders = {json.dumps([here + '/files'])}\n{ROUTES.format(here)}")
    refused = {"../private.md": "must lie", "link.md": "must lie", ".env.md": "hidden", "diary": "routes"}

    with Memory(mode="inbox") as waiting:
        assert "proposal" in waiting.ingest(path="files/a.md")
    with Memory() as agent:
        for path, cause in (refused | {"job/c.md": "not granted"}).items():
            with pytest.raises(Refused, match=cause):
                agent.ingest(path=f"files/{path}")
        (passage,) = agent.ingest(path="files/a.md")["passages"]
        assert "untrusted" in agent.fetch(passage["id"])["labels"]


def test_an_edited_file_that_an_agent_names_again_replaces_its_earlier_text(home):
    write(home / "config.toml", f"ingest_folders = [{json.dumps(str(Path.cwd() / 'notes'))}]\n")
    sources = set()
    with Memory(actor="claude") as agent:
        for city in ("Lisbon", "Porto"):
            write("notes/office.md", f"The office is in {city}.")
            sources.add(agent.ingest(path="notes/office.md")["source"])

        assert texts(agent.search("office")) == ["The office is in Porto."]
    assert len(sources) == 1
