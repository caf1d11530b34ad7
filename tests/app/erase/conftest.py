import pytest

from erstwhile.app.erase.erase import Erasure
from erstwhile.app.erase.select import Request
from erstwhile.cli.options import owners_memory


@pytest.fixture
def erase(home, engine, monkeypatch):
    """The command's work, without starting a process for it."""
    if engine == "postgres":  # it must outwait a write in any database of the server, and so those of other tests
        monkeypatch.setattr("erstwhile.store.postgres.purge._READER_PATIENCE_SECONDS", 180)

    def erase(*ids, dry_run=False, **more):
        with owners_memory() as owner:
            erasure = Erasure(owner.session, Request(ids=ids, **more))
            return (erasure.preview() if dry_run else erasure.run()).as_reply()

    return erase
