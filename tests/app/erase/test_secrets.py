"""`erase --secrets` takes the secrets that an earlier version let in, and leaves the text around them."""

import json
from contextlib import contextmanager

import pytest

from erstwhile import Memory
from erstwhile.clients.doctor.contents import check_secrets
from erstwhile.clients.doctor.index import check_index
from erstwhile.model.errors import Refused
from erstwhile.store import backups
from erstwhile.system.settings import load_settings
from tests.app.erase.scanning import holding, is_posted
from tests.driving import revise, run, run_json, store, texts

TOKEN = "ghp_" + "Zq8vLm2Kx9TtHj7Rw4Nn8Qs2Ab3dE5fG7hJ9"
PASSWORD = "Xk4vTq9mWz27"


@contextmanager
def unguarded(monkeypatch):
    """Store text as a version did that knew none of these secrets."""
    with monkeypatch.context() as patched:
        patched.setattr("erstwhile.model.secrets.find_secrets", lambda text: [])
        patched.setattr("erstwhile.model.secrets.scrub_value.__code__", (lambda value: (value, ())).__code__)
        patched.setattr("erstwhile.model.text.private.private_spans.__code__", (lambda text: []).__code__)
        yield


def test_a_secret_goes_from_every_text_and_the_rest_stays(home, memory, monkeypatch):
    with unguarded(monkeypatch):
        said = [
            f"{'So, ' * 14}log in with {TOKEN} and deploy",
            f"Then use password={PASSWORD} <private>Wombatitis</private>",
        ]
        talk = memory.ingest(
            messages=[{"id": "9", "speaker": "Ana", "text": said[0]}, {"speaker": "Ana", "text": said[1]}]
        )
        evidence = [{"passage": talk["passages"][1]["id"], "quote": f"{PASSWORD[3:]} <private>Wombat"}]
        claim = store(
            memory, f"The deploy needs {PASSWORD} today", evidence=evidence, fields={"password": "Dingo-fence"}
        )
        revise(memory, claim["id"], "correct", text="The deploy needs a password", reason=f"leaked {TOKEN}")
        with Memory(actor="guest", mode="inbox") as guest:
            store(guest, f"CI has {TOKEN}")
    run("sync")
    backups.back_up(load_settings(), "default")

    found = check_secrets(load_settings(), "default")
    preview = run("erase", "--secrets", "--dry-run").stdout
    done = run_json("erase", "--secrets", "--yes")

    pieces = [TOKEN[4:11], PASSWORD[3:], "Wombat", "Dingo-fence"]
    assert (found.status, "erase --secrets" in found.mend) == ("warning", True)
    assert [piece for piece in pieces if piece in f"{found} {preview} {done}"] == []
    assert holding(home, *pieces) == []
    assert not is_posted(PASSWORD)
    assert any(text.endswith("] and deploy") for text in texts(memory.search("log in and deploy")))
    assert talk["passages"][1]["id"] in json.dumps(memory.fetch(claim["id"]))
    assert memory.fetch(f"{claim['id']}@1")["text"] == "The deploy needs [redacted: password] today"
    assert check_secrets(load_settings(), "default").status == check_index(load_settings(), "default").status == "ok"


def test_private_text_is_followed_across_passages_and_sections(home, memory, erase, monkeypatch):
    with unguarded(monkeypatch):
        memory.ingest(
            title="Ops", text=f"# Ops\nOpen. <private>\n\n## Dingoplan\n{'Numbat words. ' * 200}</private> Shut."
        )

    erase(secrets=True)

    assert holding(home, "Dingoplan", "Numbat") == []
    assert "Shut." in texts(memory.search("shut"))[0]
    assert check_index(load_settings(), "default").status == "ok"


def test_a_common_word_is_a_secret_only_beside_its_name(memory, erase, monkeypatch):
    with unguarded(monkeypatch):
        store(memory, "Connect to postgresql://app:wallaby@db.example.test/app")
    other = store(memory, "A wallaby is no kangaroo")

    assert erase(secrets=True)["counts"] == {"text with a secret": 1}
    assert memory.fetch(other["id"])["text"] == "A wallaby is no kangaroo"
    with pytest.raises(Refused, match="whole space"):
        erase(secrets=True, projects=["web"])


def test_claims_that_differed_only_in_a_secret_become_one(memory, erase, monkeypatch):
    with unguarded(monkeypatch):
        for value in (PASSWORD, PASSWORD[::-1]):
            store(memory, f"Staging runs with password={value}")

    erase(secrets=True)

    assert texts(memory.search("staging")) == ["Staging runs with password=[redacted: password]"]
    assert check_index(load_settings(), "default").status == "ok"


@pytest.mark.parametrize(
    "request_",
    [
        {"text": f"Deploy with password={PASSWORD} today"},
        {"title": "Ops", "text": f"# Ops\nOpen <private>Wombat</private> hours.\n\n## CI\n{'Long. ' * 400}{TOKEN}"},
        {"messages": [{"id": "1", "speaker": "Ana", "text": f"Use {TOKEN}", "at": "2025-03-01"}, {"text": "Done"}]},
    ],
    ids=["text", "sections", "messages"],
)
def test_the_same_ingest_is_still_known_afterwards(memory, erase, monkeypatch, request_):
    with unguarded(monkeypatch):
        first = memory.ingest(**request_)

    erase(secrets=True)

    assert memory.ingest(**request_)["source"] == first["source"]


def test_restoring_an_export_leaves_its_private_text_out(home, memory, monkeypatch, tmp_path_factory):
    with unguarded(monkeypatch):
        text = f"# Ops\nOpen. <private>\n\n## Dingoplan\n{'Numbat words. ' * 200}</private> Shut."
        source = memory.ingest(title="Ops", text=text)
        evidence = [{"passage": source["passages"][1]["id"], "quote": "Numbat words."}]
        store(memory, "Lunch is at noon <private>Wombat</private>", evidence=evidence)
        store(memory, "Tea is at four", fields={"why": "habit <private>Quokka</private>"})
        memory.ingest(messages=[{"text": "Hello <private>Bilby"}, {"text": "The next message stays"}])
    folder = tmp_path_factory.mktemp("exports")
    run("export", str(folder / "old.jsonl"))

    run("import", str(folder / "old.jsonl"), "--space", "copy")

    run("export", str(folder / "new.jsonl"), "--space", "copy")
    restored = (folder / "new.jsonl").read_text(encoding="utf-8").lower()
    assert [word for word in ("dingoplan", "numbat", "wombat", "quokka", "bilby") if word in restored] == []
    assert [kept for kept in ("open.", "shut.", "lunch is at noon", "next message stays") if kept not in restored] == []
