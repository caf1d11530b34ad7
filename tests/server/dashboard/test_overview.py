import re
import time

import pytest

from erstwhile import Memory
from erstwhile.store.index import Index
from tests.driving import store


def words(response):
    return " ".join(re.sub(r"<[^>]*>", " ", response.text).split())


def test_the_overview_welcomes_and_then_counts(site, memory):
    assert "erstwhile setup" in words(site.get("/"))

    store(memory, "Ana lives in Porto.", subject="Ana", relation="lives_in", object="Porto")
    with Memory(actor="dream/forget", mode="inbox") as job:
        proposals = [store(job, f"The {thing} is broken.")["proposal"] for thing in ("lift", "kettle", "door")]
    site.post("/review/accept", id=proposals[0])
    site.post("/review/reject", id=proposals[1])

    shown = words(site.get("/"))
    for part in ("Claims 2", "Entities 2", "2 changes in four weeks", "tester 1", "1 proposal 1 unreviewed"):
        assert part in shown
    assert "You accepted 1 of the last 2 (50%)" in shown


def test_health_names_the_mend(site, home, owner, monkeypatch):
    with monkeypatch.context() as earlier:
        then = time.time_ns() - 10 * 86_400 * 10**9
        earlier.setattr(time, "time_ns", lambda: then)
        store(owner, "We release on Tuesdays.")
    (home / "dream" / "last").mkdir(parents=True)
    (home / "dream" / "last" / "default.json").write_text('{"outcome": "failed", "started": "2025-03-01"}')

    shown = words(site.get("/"))
    assert "There is none yet. Run erstwhile backup --space default" in shown
    assert "2025-03-01 failed. Run erstwhile dream --space default" in shown


@pytest.mark.sqlite
def test_the_welcome_names_the_transcripts_that_it_would_read(site, tmp_path, monkeypatch):
    (tmp_path / "codex" / "sessions").mkdir(parents=True)
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))

    assert str(tmp_path / "codex" / "sessions") in words(site.get("/"))


@pytest.mark.sqlite
def test_the_pulse_moves_when_the_vectors_have_come(site, owner, monkeypatch):
    store(owner, "We release on Tuesdays.")
    with monkeypatch.context() as waiting:
        waiting.setattr(Index, "backlog", lambda *_, **__: 1)
        before = site.get("/pulse").json()["beat"]
        assert "erstwhile reindex" in words(site.get("/"))

    assert site.get("/pulse").json()["beat"] != before
    assert "erstwhile reindex" not in words(site.get("/"))
