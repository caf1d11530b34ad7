"""Holds a home, after a storm, against what its writers were told."""

import re
from collections import Counter
from contextlib import closing

from erstwhile import Memory
from erstwhile.clients import doctor
from erstwhile.store import backups
from erstwhile.store.sqlite.files import verify
from erstwhile.store.storage import storage_of
from erstwhile.system.settings import load_settings
from erstwhile.writing import spaces
from tests.breaking.storm import PARTS, files_holding

_TEXTS = (
    "SELECT text FROM records WHERE kind = 'claim' AND until IS NULL AND status = 'active' "
    "UNION ALL SELECT text FROM passages WHERE until IS NULL"
)


def faults_after(outcome):
    return [*outcome.faults, *faults_in_jobs(outcome.jobs), *_in_other_spaces(), *_in_backups(), *faults_for_doctor()]


def faults_in_jobs(jobs):
    held, erased = _parts_in("default"), {job.word for job in jobs if job.kind == "erase"}
    yield from (f"{word} is still in {files}" for word in erased if (files := files_holding(word)))
    with Memory(mode="read-only") as memory:
        for job in jobs:
            if job.kind not in ("remember", "import", "sync", "accept"):
                continue
            whole = [] if job.word in erased else [*range(1 if job.kind == "sync" else PARTS)]
            if held.get(job.word, []) not in ([whole] if job.is_done else [whole, []]):
                yield f"{job} has the parts {held.get(job.word)}"
            elif job.word in held and job.word not in str(memory.search(job.word)["results"]):
                yield f"{job} can't be found"
    sayings = Counter(record for (record,) in _rows("default", "SELECT record FROM assertions WHERE until IS NULL"))
    yield from (f"{record} was written {times} times" for record, times in sayings.items() if times > 1)


def _parts_in(space):
    held = {}
    for (text,) in sorted(_rows(space, _TEXTS)):
        for word, part in re.findall(r"parcel (\w+) has the part (\d)", text):
            held.setdefault(word, []).append(int(part))
    return held


def _rows(space, sql):
    with storage_of(load_settings()).snapshot(space) as connection:
        return connection.run(sql)


def _in_other_spaces():
    """Each began with one change, which a migration marks 300 times."""
    settings, whole = load_settings(), [*range(PARTS)]
    for name in storage_of(settings).names():
        with closing(spaces.open_space(settings, name).database):
            if (marks := _rows(name, "SELECT migrated FROM changes WHERE position = 1")) != [(300,)]:
                yield f"{name} was not migrated exactly once: {marks}"
        if name != "default" and (held := _parts_in(name)) not in ({"firstone": whole}, {"firsttwo": whole}):
            yield f"{name} holds {held}"


def _in_backups():
    settings = load_settings()
    for name in storage_of(settings).names():
        with backups.locked(settings, name):
            for path in backups.list_backups(settings, name):
                verify(path)
    yield from (f"{path} was left behind" for path in settings.home.rglob("*.partial*"))


def faults_for_doctor():
    """It runs the integrity check, and looks for gaps in the ledger and for disagreements of the index."""
    if "spare" in storage_of(load_settings()).names():
        backups.back_up(load_settings(), "spare")  # it was restored from other spaces, so none of its own is current
    checks = doctor.examine_home()
    return [check.summary for check in checks if check.status != "ok"]
