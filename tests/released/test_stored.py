"""What a release stored opens, whole, in every later one. A version's folder is never written again."""

import gzip
import json
import os
import re
import shutil
import time
from pathlib import Path

import pytest

from erstwhile import Memory, Refused, __version__
from erstwhile.app.review import OwnerReview
from erstwhile.cli.options import owners_memory, owners_session
from erstwhile.clients.relay.outbox import Outbox
from erstwhile.files.vault.sync import sync
from erstwhile.model.time.dates import DAY, HOUR
from erstwhile.system.settings import load_settings
from erstwhile.system.settings.remote import link_of
from tests.driving import revise, run, run_json, store, texts
from tests.engines import sql
from tests.released.story import PASSPHRASE, PROJECT
from tests.server.http.conftest import serving

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))
# Advice, the clock, and what is worked out by rules that a release may improve.
_FREE = {"notice", "now", "strength"}


class Release:
    def __init__(self, folder, home, monkeypatch):
        self.folder, self.home, self._patch = folder, home, monkeypatch
        known = json.loads((folder / "known.json").read_text(encoding="utf-8"))
        self.ids, self._at, self._calls = known["ids"], known["at"], known["calls"]
        self.wait(HOUR)

    def wait(self, span):
        """From when it was written. Commands have processes of their own, and the real time."""
        ahead = (self._at + span) * 1000 - time.monotonic_ns()
        self._patch.setattr(time, "time_ns", lambda: time.monotonic_ns() + ahead)

    def move_in(self):
        shutil.copytree(self.folder / "home", self.home)

    def unpacked(self, name):
        return gzip.decompress((self.folder / f"{name}.gz").read_bytes())

    def assert_whole(self):
        with Memory(mode="read-only", project="global") as memory:
            assert len(self._calls) > 20
            for tool, arguments, then in self._calls:
                now = getattr(memory, tool)(**arguments)
                if "changes" in now:  # the upgrade adds one of its own
                    now["changes"] = [change for change in now["changes"] if change["verb"] != "rescope"]
                assert _as_far_as(now, then) == _as_far_as(then, then), arguments
            assert texts(memory.search('"SKIP LOCKED"'))[0] == "Done. Workers claim jobs with SKIP LOCKED."
            assert memory.search("東京")["results"][0]["title"] == "Runbook"
            assert texts(memory.search("Ana lives", valid_at="2020", kinds=["claim"]))[0] == "Ana lives in Lisbon."
            assert "Background jobs are queued in Postgres." in texts(memory.search(tags=["infrastructure"]))

    def assert_it_goes_on(self):
        with owners_memory() as owner:
            decisions = OwnerReview(owner.session).decide("accept", [self.ids["proposal"]]).as_reply()["decisions"]
            assert decisions[0]["outcome"] == "accepted"
            assert owner.fetch(self.ids["deploys"])["text"] == "We deploy on Thursdays."
            revise(owner, self.ids["lesson's change"], "undo")
            porto = {"subject": "ana", "relation": "lives_in", "object": "PORTO", "project": "global"}
            assert store(owner, "Ana lives in Porto.", **porto)["id"] == self.ids["Porto"]
            with pytest.raises(Refused, match="course"):
                store(owner, "Boil it.", type="recipe", title="Soup")
        again = run_json("import", self.folder / "first.jsonl", "--project", PROJECT, "--no-embed")
        assert (again["passages"], again["sources"]) == (0, 0)

    def assert_accounts_work(self, token):
        with serving() as server:
            assert server.call(self.ids[token], "status")["actor"] == "laptop"
            csrf = re.search(r'name="csrf" value="(.*?)"', server.http.get("/sign-in").text)[1]
            signed = server.http.post("/sign-in", data={"csrf": csrf, "name": "ana", "passphrase": PASSPHRASE})
            key = {"Erstwhile-Key": re.search(r'data-key="(.*?)"', signed.text)[1]}
            assert "Porto" in server.http.get(f"/s/default/records/{self.ids['Porto']}", headers=key).text


def _as_far_as(now, then):
    """Today's reply, without the members that it has gained."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: _as_far_as(now[name], then[name]) for name in then.keys() & now.keys() - _FREE}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [_as_far_as(*pair) for pair in zip(now, then, strict=True)]
    return now


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, home, monkeypatch):
    return Release(request.param, home, monkeypatch)


@pytest.mark.no_space
def test_this_version_has_left_its_data():
    assert __version__ in [folder.name for folder in RELEASES], "Run: python -m tests.released.record data"


@pytest.mark.sqlite
def test_a_home_opens_whole_and_goes_on(release):
    release.move_in()

    release.assert_whole()
    with Memory(actor="claude-code") as agent:
        by_meaning = agent.search("where do async tasks wait?", limit=3)
        assert "warning" not in by_meaning and "Background jobs are queued in Postgres." in texts(by_meaning)
        with pytest.raises(Refused, match="It still holds"):
            revise(agent, release.ids["deploys"], "retract")
    release.assert_accounts_work("token")
    release.assert_it_goes_on()


@pytest.mark.sqlite
def test_the_upgrade_moves_the_vaults_notes_and_lists_what_has_no_known_origin(release):
    release.move_in()

    with Memory(project=PROJECT) as memory:
        assert memory.fetch("Runbook")["project"] == "personal"
    assert {row["text"] for row in run_json("rescope")["records"]} <= {"Ana lives in Lisbon.", "Ana lives in Porto."}
    run("rescope", "--to", "personal", "--yes")
    with Memory(project=PROJECT) as memory:
        assert "Porto" not in str(memory.brief())
        assert memory.fetch(release.ids["Lisbon"])["status"] == "past"


@pytest.mark.slow
@pytest.mark.sqlite
def test_a_home_that_lay_for_ten_years_is_sound(release):
    release.move_in()
    release.wait(3_650 * DAY)

    with Memory(project=PROJECT) as memory:
        assert "We deploy on Tuesdays." in str(memory.brief())
    checks = run_json("doctor", check=False, env={"HOME": str(Path.cwd()), "PATH": ""})["checks"]
    assert [check["status"] for check in checks if check["check"] in ("config", "store", "index")] == ["ok"] * 3


@pytest.mark.postgres
def test_a_database_opens_whole_and_goes_on(release):
    sql(
        os.environ["ERSTWHILE_DATABASE_URL"],
        release.unpacked("postgres.sql").replace(b"CREATE EXTENSION vector", b"CREATE EXTENSION IF NOT EXISTS vector"),
    )

    release.assert_whole()
    release.assert_accounts_work("token on PostgreSQL")
    release.assert_it_goes_on()


def test_an_export_comes_back_whole_and_goes_on(release):
    run("import", release.folder / "export.jsonl", "--no-embed")

    release.assert_whole()
    release.assert_it_goes_on()


def test_a_backup_comes_back_whole(release):
    Path("backup.db").write_bytes(release.unpacked("backup.db"))

    run("backup", "--restore", "backup.db", "--yes")

    release.assert_whole()


@pytest.mark.sqlite
def test_a_vault_is_in_step_and_its_edits_flow_back(release):
    release.move_in()
    (page,) = (release.home / "vault").rglob("Ana.md")

    def synced():
        with owners_session() as session:
            reply = sync(session.space(), session.settings, session.author)
            with session.space().view() as view:
                return view.position, reply.get("problems")

    position = len(release._calls[-3][2]["changes"]) + 1  # with the upgrade's
    assert synced() == (position, None)
    page.write_text(page.read_text(encoding="utf-8").replace("in Porto.", "in central Porto."), encoding="utf-8")
    assert synced() == (position + 1, None)
    with Memory() as memory:
        assert memory.fetch(release.ids["Porto"])["text"] == "Ana lives in central Porto."


@pytest.mark.sqlite
def test_a_vault_alone_gives_its_records_back(release):
    shutil.copytree(release.folder / "home" / "vault", release.home / "vault")

    run("sync", "--adopt")

    with Memory() as memory:
        assert memory.fetch(release.ids["Lisbon"])["status"] == "past"
        assert memory.fetch(release.ids["queue"])["text"] == "Background jobs are queued in Postgres."
        assert memory.fetch(release.ids["lesson"])["fields"]["category"] == "api"


@pytest.mark.sqlite
def test_a_laptop_sends_the_turns_that_waited_through_the_upgrade(release, tmp_path):
    release.move_in()
    device = load_settings(shutil.copytree(release.folder / "device", tmp_path / "device"))

    with serving() as server:
        assert Outbox(device).send(link_of(device).model_copy(update={"url": server.url}), seconds=60) == []
        assert texts(server.call(release.ids["token"], "search", query="ferry"))[0] == "The ferry leaves at seven."
