"""A process that closes a database's file drops all its locks on it, and others may then discard its log."""

import subprocess
import sys

import pytest

from erstwhile import Memory
from erstwhile.files.importer.run import Import
from erstwhile.model.errors import Refused
from erstwhile.model.records import Author
from erstwhile.system.settings import load_settings
from erstwhile.writing.commit import ChangeContext
from tests.driving import bytes_of, store

pytestmark = [pytest.mark.sqlite, pytest.mark.skipif(sys.platform == "win32", reason="These locks are POSIX's.")]

TAKING = "import fcntl, sys; fcntl.lockf(open(sys.argv[1], 'r+b'), fcntl.LOCK_EX | fcntl.LOCK_NB)"


def locked(home):
    files = (home / "spaces" / name for name in ("default.db", "default.db-shm"))
    tries = (subprocess.run([sys.executable, "-IS", "-c", TAKING, file], capture_output=True) for file in files)
    return [b"BlockingIOError" in done.stderr for done in tries]


def test_importing_the_stores_own_files_keeps_its_locks(home, memory, tmp_path):
    store(memory, "Wombats dig.")
    (link := tmp_path / "notes.md").symlink_to(home / "spaces" / "default.db")

    reply = (
        Import(load_settings(), ChangeContext(Author("ana", "cli", "owner"), "import"), "")
        .run([home / "spaces", link])
        .as_reply()
    )

    assert locked(home) == [True, True]
    assert reply["skipped"] == {"files of other formats": 3}
    assert [failure["named"] for failure in reply["failed"]] == [True]


def test_ingesting_the_stores_own_files_keeps_its_locks(home):
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text('ingest_folders = ["."]')
    with Memory() as agent:
        store(agent, "Wombats dig.")
        with pytest.raises(Refused, match="own store"):
            agent.ingest(path=str(home / "spaces"))

        assert locked(home) == [True, True]


def test_the_tests_own_scans_keep_them_too(home, memory):
    store(memory, "Wombats dig.")

    assert b"Wombats" in b"".join(map(bytes_of, (home / "spaces").iterdir()))
    assert locked(home) == [True, True]
