"""Each page's examples run in order, in one home. A function below gives a page what it takes for granted."""

import json
import os
import sys
import zipfile
from pathlib import Path

import pytest
from huggingface_hub.constants import HF_HUB_CACHE

from erstwhile import Memory
from erstwhile.cli.options import owners_memory
from tests.docs.pages import PAGES, ROOT, examples
from tests.docs.reader import Reader
from tests.driving import run, run_json, store
from tests.released.story import TRANSCRIPT
from tests.server.http.conftest import serving

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="the shell and the scheduler are Linux's"),
]

GIVEN = {}
STARTS_SERVERS = {"clients", "dashboard", "review", "second-laptop", "server"}


def given(prepare):
    GIVEN[prepare.__name__.strip("_").replace("_", "-")] = prepare


def write(path, text):
    path = Path(path).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def remembered(text="We deploy on Tuesdays.", space="default", **more):
    with owners_memory(space=[space]) as owner:
        return store(owner, text, **more)


@given
def server(reader):
    reader.own["ID"] = lambda: run_json("tokens", "list")["tokens"][0]["id"]


@given
def backups(reader):
    home = Path(os.environ["ERSTWHILE_HOME"])
    remembered("Ana lives in Porto.", subject="Ana", relation="lives_in", object="Porto")
    reader.own["/mnt/stick/"] = "stick/"
    Path("stick").mkdir()
    reader.own["default.2026-03-01T093000.000000Z.db"] = lambda: next(home.glob("backups/default.*.db")).name
    run("tokens", "create", "laptop")
    reader.own["accounts.2026-03-01T093000.000000Z.json"] = lambda: next(home.glob("backups/accounts.*.json")).name
    reader.own["old.db"] = lambda: next(Path("stick").iterdir())


@given
def erase(reader):
    run("import", write("~/Draft.md", "Not for keeping."), "--no-embed")
    reader.own["k7d2m9x4q1bc"] = remembered()["id"]
    reader.own["t218z5x90pqt"] = run_json("erase", "--sources", "Draft", "--yes")["change"]
    remembered(type="person", title="Sam Okoye"), remembered("The key is at 12 Alder Road.")
    run("import", write("~/notes/health.md", "I sleep badly."), "--no-embed")
    with Memory(project="acme") as memory:
        memory.ingest(title="Minutes", text="We met.", at="2024")


@given
def import_(reader):
    write("~/.claude/projects/shop/first.jsonl", TRANSCRIPT)
    Path("~/.codex/sessions").expanduser().mkdir(parents=True)
    write("notes/plan.md", "# Plan\n\nShip in May.\n")
    message = {"id": "m", "author": {"role": "user"}, "content": {"content_type": "text", "parts": ["Hello."]}}
    chat = {"id": "c", "title": "Hello", "current_node": "m", "mapping": {"m": {"id": "m", "message": message}}}
    with zipfile.ZipFile("chatgpt-export.zip", "w") as archive:
        archive.writestr("conversations.json", json.dumps([chat]))
    entity = {"type": "entity", "name": "Ana", "entityType": "person", "observations": ["Likes tea"]}
    write("memory.jsonl", json.dumps(entity) + "\n")


@given
def postgres(reader):
    def on_sqlite():
        del os.environ["ERSTWHILE_DATABASE_URL"]
        remembered(space="work")

    reader.own["~/.local/share/erstwhile"] = os.environ["ERSTWHILE_HOME"]
    reader.before["export ERSTWHILE_DATABASE_URL=postgresql"] = on_sqlite


@given
def tidy(reader):
    remembered(type="topic", title="Misc")
    reader.own["FINDING"] = lambda: next(
        one["id"] for one in run_json("reflect")["findings"] if "rename" in one["verdicts"]
    )


@given
def review(reader):
    with Memory(actor="cursor") as agent:
        reader.own["c3x8w1n5t0ha"] = store(agent, "The server has four cores.")["change"]


@given
def search(reader):
    remembered("Ana lives in Porto.", subject="Ana", relation="lives_in", object="Porto")
    write("questions.jsonl", '{"query": "where does Ana live?", "expected": ["Porto"]}\n')


@given
def second_laptop(reader):
    server = os.environ["ERSTWHILE_HOME"]
    laptop = str(Path("laptop").resolve())

    def on(home):
        os.environ["ERSTWHILE_HOME"] = home

    def to_the_laptop():
        reader.typed = run_json("tokens", "create", "spare", "--user", "ana", "--device")["token"]
        reader.own["https://memory.example.com"] = reader.running.enter_context(serving()).url
        on(laptop)
        remembered(space="work")

    reader.before |= {"# On the laptop": to_the_laptop, "erstwhile import": lambda: on(server)}


@given
def sql(reader):
    remembered("Ana lives in Porto.", subject="Ana", relation="lives_in", object="Porto", tags=["homes"])


@given
def vocabularies(reader):
    write("kitchen.toml", examples(next(page for page in PAGES if page.stem == "vocabularies"))[0].text)
    reader.own["SIGNAL_ID"] = lambda: run_json("search", "--types", "signal")["results"][0]["id"]


@pytest.fixture
def user(tmp_path, monkeypatch):
    """Has Cursor and systemd, as far as a command can tell."""
    for name in ("cursor", "systemctl"):
        write(tmp_path / "bin" / name, "#!/bin/sh\n").chmod(0o755)
    (tmp_path / "bin" / "gzip").symlink_to("/bin/gzip")
    for name in ("XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "LOCALAPPDATA"):
        monkeypatch.delenv(name, raising=False)
    own = {"HOME": tmp_path / "user", "PATH": tmp_path / "bin", "HF_HUB_CACHE": HF_HUB_CACHE, "ERSTWHILE_ACTOR": "ana"}
    for name, value in own.items():
        monkeypatch.setenv(name, str(value))
    Path.home().mkdir()


def follow(page, chosen, monkeypatch, *, database="", begins_there=False):
    reader = Reader(monkeypatch, database)
    if not begins_there:
        monkeypatch.delenv("ERSTWHILE_DATABASE_URL", raising=False)
    GIVEN.get(page.stem, lambda _: None)(reader)
    with reader.running:
        for example in chosen:
            reader.follow(example)


def cases(*, needs_postgres):
    found = []
    for page in PAGES:
        chosen = [example for example in examples(page) if example.needs_postgres == needs_postgres]
        marks = [pytest.mark.slow] if page.stem in STARTS_SERVERS else []
        if chosen:
            found.append(pytest.param(page, chosen, id=page.stem, marks=marks))
    return found


@pytest.mark.sqlite
@pytest.mark.parametrize(("page", "chosen"), cases(needs_postgres=False))
def test_the_examples_run(page, chosen, user, monkeypatch):
    follow(page, chosen, monkeypatch)


@pytest.mark.slow
@pytest.mark.sqlite
def test_the_tutorial_is_the_same_for_a_reader_with_transcripts(user, monkeypatch):
    run("import", write("~/.claude/projects/shop/first.jsonl", TRANSCRIPT))
    tutorial = ROOT / "docs" / "tutorial.md"

    follow(tutorial, examples(tutorial), monkeypatch)


@pytest.mark.postgres
@pytest.mark.parametrize(("page", "chosen"), cases(needs_postgres=True))
def test_the_examples_for_postgres_run(page, chosen, user, monkeypatch):
    url = os.environ["ERSTWHILE_DATABASE_URL"]
    follow(page, chosen, monkeypatch, database=url, begins_there=chosen[0].kind == "sql")
