"""Keeps a release's promises for the tests of every later one.

`python -m tests.released.record surface` adds what the manual shows to `surface.txt`, and takes nothing out.
`python -m tests.released.record data` writes the folder of a version that has none. It needs `pg_dump` on PATH, and
ERSTWHILE_TESTS_DATABASE_URL.
"""

import gzip
import json
import os
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from erstwhile import Memory, __version__
from erstwhile.system import clock
from tests.docs.pages import PAGES
from tests.driving import run, run_json
from tests.engines import empty_database, pytest_sessionfinish
from tests.released import surface
from tests.released.story import PASSPHRASE, Story, transcript
from tests.server.http.conftest import serving

_HERE = Path(__file__).parent.resolve()
_PASSING = shutil.ignore_patterns("logs", "*.lock", "*-wal", "*-shm", "copies.jsonl", "imported.jsonl", "hooks")


def add_to_surface(story):
    before, after = surface.promised(), surface.today(story)
    if broken := [*surface.gone(before, after), *surface.new_demands(before, after)]:
        sys.exit("\n".join(["These would break programs that were written for a release:", *broken]))
    manual = [page.read_text(encoding="utf-8") for page in PAGES]
    facts = (before & after) | surface.shown_in(manual, after)
    surface.PROMISED.write_text("".join(f"{fact}\n" for fact in sorted(facts)), encoding="utf-8")


def write_data(story, home):
    (folder := _HERE / __version__).mkdir()
    shutil.copytree(home, folder / "home", ignore=_PASSING)
    for name in ("export.jsonl", "first.jsonl"):
        shutil.copy(name, folder)
    (folder / "backup.db.gz").write_bytes(gzip.compress(Path("backup.db").read_bytes(), mtime=0))
    known = {"at": clock.now(), "ids": story.ids, "calls": _calls()}
    _write_device(story.ids["token"], home, folder / "device")
    known["ids"]["token on PostgreSQL"] = _write_dump(folder / "postgres.sql.gz")
    (folder / "known.json").write_text(json.dumps(known, indent=0, ensure_ascii=False) + "\n", encoding="utf-8")


def _calls():
    """With their replies: every record and passage at every revision, the ledger, and the graph."""
    cited = "SELECT DISTINCT id || '@' || rev FROM versions UNION SELECT id FROM passages"
    calls = [("fetch", {"id": id}) for (id,) in run_json("sql", cited)["rows"]]
    calls += [("log", {"limit": 200}), ("timeline", {}), ("explore", {"id": "Ana", "valid_at": "2020"})]
    with Memory(mode="read-only", project="global") as memory:
        return [[tool, arguments, getattr(memory, tool)(**arguments)] for tool, arguments in calls]


def _write_device(token, home, folder):
    """A second laptop, whose server went away before the last turns were sent."""
    device = {"ERSTWHILE_HOME": str(Path("device").resolve())}
    with serving(home) as server:
        run("setup", "--url", server.url, "--yes", input=token, env=device | {"HOME": str(Path.cwd()), "PATH": ""})
    Path("second.jsonl").write_text(transcript("second", "The ferry leaves at seven.", "Noted."))
    event = {"session_id": "second", "transcript_path": str(Path("second.jsonl").resolve()), "cwd": "/shop"}
    run("hook", "stop", input=json.dumps(event), env=device)
    shutil.copytree("device", folder, ignore=lambda *given: {"setup", *_PASSING(*given)})


def _write_dump(path):
    with empty_database() as url:
        there = {"ERSTWHILE_DATABASE_URL": url, "ERSTWHILE_HOME": str(Path("on-postgres").resolve())}
        run("backup", "--restore", "backup.db", "--yes", env=there)
        run("users", "add", "ana", input=PASSPHRASE, env=there)
        token = run_json("tokens", "create", "laptop", "--user", "ana", "--device", env=there)["token"]
        dumping = ["pg_dump", "--inserts", "--no-owner", "--no-comments", url]
        dump = subprocess.run(dumping, stdout=subprocess.PIPE, check=True).stdout
    pytest_sessionfinish()
    # Without psql's own commands, and the settings that only some versions of the server have.
    kept = (line for line in dump.splitlines(keepends=True) if not line.startswith((b"\\", b"SET ")))
    path.write_bytes(gzip.compress(b"".join(kept), mtime=0))
    return token


def main(what):
    for name in [name for name in os.environ if name.startswith("ERSTWHILE_")]:
        del os.environ[name]
    with TemporaryDirectory() as scratch, chdir(scratch):
        home = Path(scratch, "home")
        os.environ.update(ERSTWHILE_HOME=str(home), CLAUDE_CONFIG_DIR=f"{scratch}/none", CODEX_HOME=f"{scratch}/none")
        story = Story(home).tell()
        write_data(story, home) if what == "data" else add_to_surface(story)


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] in (["surface"], ["data"]) else sys.exit(__doc__)
