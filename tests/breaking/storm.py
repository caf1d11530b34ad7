"""Eight writers work on one home and are killed at random. Afterwards nothing may be lost, doubled or half done.

    ERSTWHILE_HOME=$(mktemp -d) python -m tests.breaking.storm --kills 200 --models 2

The choices are seeded, but the order of the replies, and where a kill lands, are up to the scheduler.
"""

import argparse
import multiprocessing
import os
import pickle
import pkgutil
import random
import re
import signal
import sys
import time
from collections import Counter, deque
from dataclasses import dataclass, field
from importlib import import_module
from itertools import count, cycle
from multiprocessing.connection import wait
from pathlib import Path

import erstwhile
from erstwhile import Memory
from erstwhile.store import backups, formats
from erstwhile.system.settings import load_settings
from erstwhile.writing import spaces
from tests.breaking.mishaps import command, parser

WRITERS = 8
PARTS = 4  # claims in a write, and files in an import
KINDS = ("remember", "import", "sync", "accept", "erase", "migrate", "backup", "restore")
_PATIENCE_SECONDS = 300


@dataclass
class Job:
    kind: str
    word: str  # in all that it writes, and nowhere else
    argument: str = ""
    kills: int = 0
    is_done: bool = False


@dataclass
class Outcome:
    jobs: list[Job] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # seen while it raged
    in_transaction: int = 0  # of the kills

    @property
    def kills(self):
        return Counter(job.kind for job in self.jobs for _ in range(job.kills))


def _slow_migration(connection):
    connection.define("ALTER TABLE changes ADD COLUMN migrated INTEGER")
    for _ in range(300):
        connection.run("UPDATE changes SET migrated = coalesce(migrated, 0) + 1")


def add_next_format(folder, setattr=setattr):
    """A format that exists only here, and goes through the real migrations."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "schema.sql").write_text(f"{formats.SPACE.tables.read_text()}ALTER TABLE changes ADD migrated INTEGER;")
    setattr(formats.SPACE, "tables", folder / "schema.sql")
    setattr(formats.SPACE, "migrations", [*formats.SPACE.migrations, formats.Migration("98", _slow_migration)])


def workshop():
    """The storm's own files, which lie beside the home and not in it."""
    return Path(f"{load_settings().home}.storm")


def files_holding(word):
    found = []
    for folder, _, names in os.walk(load_settings().home):
        for path in (Path(folder, name) for name in names):
            try:
                found += [path.name] * (word.encode() in path.read_bytes())
            except FileNotFoundError:
                continue
    return found


def _claims(word):
    return [{"text": f"The parcel {word} has the part {part}."} for part in range(PARTS)]


def _perform(job, memory):
    if job.kind == "remember":
        return memory.remember(_claims(job.word))
    if job.kind == "propose":
        with Memory(actor="proposer", mode="inbox") as inbox:
            return inbox.remember(_claims(job.word))
    arguments = {
        "import": ["import", job.argument],
        "sync": ["sync"],
        "accept": ["review", "accept", job.argument],
        "erase": ["erase", "--matching", job.word, "--yes"],
        "migrate": ["status", "--space", job.argument],
        "backup": ["backup"],
        "restore": ["backup", "--restore", job.argument, "--space", "spare", "--yes"],
    }
    return command(*arguments[job.kind])[0]


def _serve(pipe, environment):
    os.environ.update(environment)
    with Memory(actor="writer") as memory:
        while job := pipe.recv():
            try:
                pipe.send(_perform(job, memory))
            except Exception as error:  # noqa: BLE001 - the storm judges it
                pipe.send({"error": f"{type(error).__name__}: {error}"})


class Writer:
    def __init__(self, environment):
        self.environment, self.job, self.began, self.doom = environment, None, 0.0, None
        self.is_stalked = False  # once doomed, it lives until it is inside a transaction
        self.pipe, its_end = multiprocessing.Pipe()
        self.process = multiprocessing.get_context("fork").Process(target=_serve, args=(its_end, environment))
        self.process.start()
        its_end.close()

    def is_writing(self):
        """A write transaction of SQLite's locks byte 120 of the shared memory."""
        return bool(re.search(rf"WRITE {self.process.pid} \S+ 120 ", Path("/proc/locks").read_text()))

    def kill(self):
        os.kill(self.process.pid, signal.SIGKILL)
        self.process.join()


class Storm:
    def __init__(self, kills, seed):
        self.outcome, self._chance = Outcome(), random.Random(seed)
        self._wanted = Counter(kind for kind, _ in zip(cycle(KINDS), range(kills)))
        self._words = (f"w{number:04}qx" for number in count())
        self._kinds = cycle(KINDS)
        self._next, self._erasable, self._old = deque(), [], deque()
        self._seconds = dict.fromkeys(KINDS, 0.2)  # how long each kind last took

    def prepare(self):
        """In today's format, so that the writers start by racing to migrate it."""
        settings = load_settings()
        for name in ("default", "one", "two"):
            with Memory(space=name) as memory:
                memory.remember(_claims(f"first{name}"))
            backups.back_up_to(settings, name, workshop() / f"{name}.db")
        self._old.extend(f"old{number}" for number in range(2 * self._wanted["migrate"] + 2))
        for name in (*self._old, "spare"):
            spaces.restore(settings, name, workshop() / "one.db")
        add_next_format(workshop() / "format")

    def rage(self, writers):
        try:
            while self._hand_out(writers):
                busy = [writer for writer in writers if writer.job]
                ends = min(writer.doom or writer.began + _PATIENCE_SECONDS for writer in busy)
                wait([writer.pipe for writer in busy], max(ends - time.monotonic(), 0))
                writers[:] = [self._attend(writer) if writer.job else writer for writer in writers]
        finally:
            # Nobody closes anything, so what was acknowledged has to be on disk already.
            for writer in writers:
                writer.kill()

    def _hand_out(self, writers):
        for writer in writers:
            if not writer.job and (job := self._next.popleft() if self._next else self._new_job()):
                writer.job, writer.began, writer.doom = job, time.monotonic(), None
                doomed = sum(bool(other.job and other.doom) and other.job.kind == job.kind for other in writers)
                if self._wanted[job.kind] > doomed and self._chance.random() < 0.8:
                    writer.doom = writer.began + self._chance.uniform(0, self._seconds[job.kind])
                    writer.is_stalked = self._chance.random() < 0.6 and not load_settings().database_url
                writer.pipe.send(job)
        return any(writer.job for writer in writers)

    def _new_job(self):
        if not +self._wanted:
            return None
        kind, word = next(kind for kind in self._kinds if self._wanted[kind]), next(self._words)
        if (kind == "erase" and not self._erasable) or self._chance.random() < 0.4:
            kind = "remember"
        return self._job("propose" if kind == "accept" else kind, self._erasable.pop() if kind == "erase" else word)

    def _job(self, kind, word, argument=""):
        if kind == "import":
            (argument := workshop() / word).mkdir()
            for part, claim in enumerate(_claims(word)):
                (argument / f"{part}.md").write_text(claim["text"])
        elif kind == "sync":
            (draft := workshop() / f"{word}.md").write_text(_claims(word)[0]["text"])
            (vault := load_settings().vault_folder).mkdir(exist_ok=True)
            draft.rename(vault / draft.name)
        elif kind == "migrate":
            self._old.rotate()
            argument = self._old[0]
        elif kind == "restore":
            argument = workshop() / self._chance.choice(["one.db", "two.db"])
        self.outcome.jobs.append(job := Job(kind, word, str(argument)))
        return job

    def _attend(self, writer):
        job, now = writer.job, time.monotonic()
        if writer.pipe.poll():
            self._seconds[job.kind], writer.job = now - writer.began, None
            self._answered(job, writer.pipe.recv())
        elif writer.doom and now >= writer.doom:
            is_writing = writer.is_writing()
            if writer.is_stalked and not is_writing:
                writer.doom = now + 0.002
                return writer
            writer.kill()
            self.outcome.in_transaction += is_writing
            job.kills += 1
            self._wanted[job.kind] -= 1
            if job.kind != "remember":  # an agent that dies doesn't say it again
                self._next.append(job)
            return Writer(writer.environment)
        assert now < writer.began + _PATIENCE_SECONDS, f"{job} hangs"
        return writer

    def _answered(self, job, reply):
        job.is_done = "error" not in reply or (job.kills > 0 and "was accepted already" in str(reply))
        if not job.is_done:
            self.outcome.faults.append(f"{job} failed: {reply}")
        elif job.kind == "remember":
            self._erasable.append(job.word)
        elif job.kind == "propose":
            self._next.append(self._job("accept", job.word, reply["proposal"]))
        elif job.kind == "erase" and (files := files_holding(job.word)):  # before a later erasure cleans up
            self.outcome.faults.append(f"{job} left its text in {files}")


def _import_what_writers_need():
    """Or most kills would land in Python's imports."""
    parts = ("cli.commands", "erasing", "importing", "readers", "recall", "reviewing", "store", "vault", "writing")
    unneeded = "migrations" if load_settings().database_url else "migrations|postgres"
    for _, name, _ in pkgutil.walk_packages(erstwhile.__path__, "erstwhile."):
        if name.removeprefix("erstwhile.").startswith(parts) and not re.search(unneeded, name):
            import_module(name)
    for name in ("rich.progress",):
        import_module(name)
    parser()


def main():
    flags = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    flags.add_argument("--kills", type=int, default=200)
    flags.add_argument("--seed", type=int, default=1)
    flags.add_argument("--models", type=int, default=0, help="How many of the writers have the embedding model.")
    flags.add_argument("--outcome", type=Path, help="Leave the outcome in this file, for someone else to judge.")
    asked, home = flags.parse_args(), load_settings().home
    if not os.environ.get("ERSTWHILE_HOME") or any(home.glob("*")):
        flags.error("set ERSTWHILE_HOME to an empty folder")
    _import_what_writers_need()
    with_model = {"HF_HUB_CACHE": os.environ.get("HF_HUB_CACHE", "")}
    os.environ.update(ERSTWHILE_OFFLINE="1", HF_HUB_CACHE=str(workshop() / "no model"))
    (storm := Storm(asked.kills, asked.seed)).prepare()
    storm.rage([Writer(with_model if seat < asked.models else {}) for seat in range(WRITERS)])
    if asked.outcome:
        asked.outcome.write_bytes(pickle.dumps(storm.outcome))
        return
    from tests.breaking.aftermath import faults_after

    os.environ.update(with_model)
    print(f"Kills: {dict(storm.outcome.kills)}, {storm.outcome.in_transaction} of them in a write to SQLite")
    print(f"Acknowledged: {dict(Counter(job.kind for job in storm.outcome.jobs if job.is_done))}")
    print("\n".join(faults := faults_after(storm.outcome)) or "No faults.")
    sys.exit(bool(faults))


if __name__ == "__main__":
    import_module("tests.breaking.storm").main()  # by its own name, which the outcome's pickle refers to
