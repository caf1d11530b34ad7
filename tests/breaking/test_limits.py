"""Each limit at its edge and just past it, and how the work of a write grows with its size."""

import multiprocessing
import os
import random
import string
from collections import Counter
from importlib import import_module

import pytest

from erstwhile import Refused
from erstwhile.app.erase.erase import Erasure
from erstwhile.app.erase.select import Request
from erstwhile.files.export.save import save
from erstwhile.model import limits
from erstwhile.recall.view import View
from erstwhile.store.ledger import Table
from tests import forking
from tests.files.vault.pages import Pages

pytestmark = [pytest.mark.slow, pytest.mark.sqlite]

_RANDOM = random.Random(1)
WORDS = ["".join(_RANDOM.choices(string.ascii_lowercase, k=7)) for _ in range(2_000)]


def text(chars, seed=0):
    return " ".join(random.Random(seed).choices(WORDS, k=chars // 8 + 1))[: chars - 1] + "."


def nested(levels):
    return [nested(levels - 1)] if levels else 1


def one(**memory):
    return lambda agent: agent.remember([{"text": "We ship on Fridays.", **memory}])


def names(count):
    return [f"name {number}" for number in range(count)]


# Each limit, and a call that is as large as asked. The sums leave room for what else the call carries.
EDGES = {
    "claim": (limits.SENTENCE_CHARS, lambda n: one(text=text(n))),
    "entity": (limits.SENTENCE_CHARS, lambda n: one(kind="entity", title="Ana", text=text(n))),
    "value": (limits.SENTENCE_CHARS, lambda n: one(subject="Ana", relation="says", value=text(n))),
    "quote": (limits.SENTENCE_CHARS, lambda n: one(evidence=[{"path": "a.md", "quote": text(n)}])),
    "url": (limits.SENTENCE_CHARS, lambda n: one(evidence=[{"url": text(n)}])),
    "reason": (limits.SENTENCE_CHARS, lambda n: lambda agent: agent.remember([{"text": "So."}], reason=text(n))),
    "query": (limits.SENTENCE_CHARS, lambda n: lambda agent: agent.search(text(n))),
    "title": (limits.NAME_CHARS, lambda n: one(kind="note", title=text(n))),
    "name": (limits.NAME_CHARS, lambda n: one(kind="entity", text=text(n))),
    "tag": (limits.NAME_CHARS, lambda n: one(tags=[text(n)])),
    "fields": (limits.FIELDS_CHARS, lambda n: one(fields={"a": text(n - len('{"a": ""}'))})),
    "nesting": (limits.NESTING, lambda n: one(fields={"a": nested(n - 4)})),
    "tags": (limits.LIST, lambda n: one(tags=names(n))),
    "about": (limits.LIST, lambda n: one(about=names(n))),
    "evidence": (limits.LIST, lambda n: one(evidence=[{"path": name} for name in names(n)])),
    "edges": (limits.LIST, lambda n: one(type="session", title="Review", fields={"participants": names(n)})),
    "results": (limits.RESULTS, lambda n: lambda agent: agent.search(limit=n)),
    "reply": (limits.REPLY_CHARS, lambda n: lambda agent: agent.search(max_chars=n)),
    "depth": (limits.DEPTH, lambda n: lambda agent: agent.explore("name 1", depth=n)),
}
# These take seconds at the edge, so only their refusal is tried here.
LARGE_EDGES = {
    "note": (limits.NOTE_CHARS, lambda n: one(kind="note", text=text(n))),
    "source": (limits.NOTE_CHARS, lambda n: one(kind="source", text=text(n))),
    "call": (limits.CALL_CHARS, lambda n: lambda agent: agent.ingest(text=text(n - len("text") - 1))),
    "memories": (limits.BATCH, lambda n: lambda agent: agent.remember(sentences(n))),
    "messages": (limits.MESSAGES, lambda n: lambda agent: agent.ingest(messages=[{"text": "Yes."}] * n)),
}


def _try_the_edges(home, environment):
    import resource

    os.environ.clear()
    os.environ.update(environment, ERSTWHILE_OFFLINE="1", HF_HUB_CACHE=str(home / "no model"))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
    with Pages(home, home / "vault") as pages:
        for name, (limit, call) in (EDGES | LARGE_EDGES).items():
            before = pages.position()
            with pytest.raises(Refused, match=f"{limit:,}|{limit}"):
                call(limit + 1)(pages.agent)
            assert pages.position() == before, name
            if name in EDGES:
                call(limit)(pages.agent)
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < 500_000  # kB


@pytest.mark.skipif(not forking.AVAILABLE, reason="the caps are Linux's")
def test_a_call_works_at_each_limit_and_just_past_it_is_refused_with_the_figure(home):
    child = multiprocessing.get_context("forkserver").Process(target=_try_the_edges, args=(home, dict(os.environ)))
    child.start()
    child.join()
    assert child.exitcode == 0


@pytest.fixture
def pages(home, tmp_path, monkeypatch):
    """Opens a new memory at each call, without the model."""
    monkeypatch.setenv("ERSTWHILE_OFFLINE", "1")
    monkeypatch.setattr("erstwhile.recall.index.embedding.EmbeddingWorker.embed_ahead", lambda *_: None)
    return lambda name="": Pages(tmp_path / f"home{name}", tmp_path / f"vault{name}")


def test_fields_cannot_grow_past_their_limit_in_several_calls(pages):
    with pages() as opened:
        half = text(limits.FIELDS_CHARS // 2)
        id = one(fields={"a": half})(opened.agent)["memories"][0]["id"]

        with pytest.raises(Refused, match="100,000"):
            one(fields={"b": half})(opened.agent)
        with pytest.raises(Refused, match="100,000"):
            opened.agent.revise([{"id": id, "action": "amend", "fields": {"b": half}}])
        opened.agent.revise([{"id": id, "action": "amend", "fields": {"a": None, "b": half}}])


def sentences(count, **more):
    return [{"text": text(60, number), **more} for number in range(count)]


def homes(count, first=1000):
    triple = {"subject": "Ana", "relation": "lives_in"}
    years = range(first, first + count)
    return [{"text": f"Ana lives in T{year}.", "object": f"T{year}", "valid_from": year, **triple} for year in years]


def stored(memory, memories):
    return [one["id"] for one in memory.remember(memories)["memories"]]


def revising_homes(action, by="agent", **more):
    def prepare(pages, n):
        revisions = [{"id": id, "action": action, **more} for id in stored(pages.agent, homes(n))]
        return lambda: getattr(pages, by).revise(revisions)

    return prepare


def saying_homes_again(pages, n):
    stored(pages.agent, homes(n))
    return lambda: stored(pages.owner, homes(n))


def succeeding_the_owners(pages, n):
    stored(pages.owner, homes(n))
    return lambda: stored(pages.agent, homes(n, first=1500))


def accepting_homes(pages, n):
    inbox = pages.opened("other", "agent", mode="inbox")
    return lambda: pages.reviewer.decide("accept", [inbox.remember(homes(n))["proposal"]]).decisions[0].change


def undoing_homes(pages, n):
    change = pages.agent.remember(homes(n))["change"]
    return lambda: pages.agent.revise([{"id": change, "action": "undo"}])


def chaining_premises(pages, n):
    chain = [one | {"premises": [f"memories[{place - 1}]"] * (place > 0)} for place, one in enumerate(sentences(n))]
    return lambda: stored(pages.agent, chain)


def quoting_one_source(pages, n):
    source = pages.agent.ingest(messages=sentences(n))["source"]
    quoting = [one | {"evidence": [{"passage": source, "quote": one["text"]}]} for one in sentences(n)]
    return lambda: stored(pages.agent, quoting)


def merging_many(pages, n):
    first, *others = stored(pages.agent, sentences(n))
    return lambda: pages.agent.revise([{"id": first, "action": "merge", "others": others}])


def erasing_a_cited_source(pages, n):
    kept = pages.agent.ingest(messages=sentences(n))
    stored(pages.agent, [{"text": one["id"], "evidence": [{"passage": one["id"]}]} for one in kept["passages"]])
    return Erasure(pages.owner.session, Request(ids=[kept["source"]])).run


def exporting_homes(pages, n):
    stored(pages.agent, homes(n))
    return lambda: save(pages.owner.session.space(), "graphml", pages.root.with_suffix(".graphml"), overwrite=False)


def syncing_homes(pages, n):
    stored(pages.agent, sentences(1))
    pages.sync()
    stored(pages.agent, homes(n))
    return pages.sync


# Each prepares a memory, and gives the write to count.
WRITES = {
    "remember one sentence": lambda pages, n: lambda: stored(pages.agent, sentences(1) * n),
    "remember one subject": lambda pages, n: lambda: stored(pages.agent, homes(n)),
    "retract": revising_homes("retract"),
    "end": revising_homes("end"),
    "amend": revising_homes("amend", tags=["home"]),
    "vouch": revising_homes("confirm", by="owner"),
} | {
    prepare.__name__.replace("_", " "): prepare
    for prepare in (
        *(saying_homes_again, succeeding_the_owners, accepting_homes, undoing_homes, chaining_premises),
        *(quoting_one_source, merging_many, erasing_a_cited_source, exporting_homes, syncing_homes),
    )
}


@pytest.fixture
def work_of(monkeypatch):
    """How many rows a call reads from the ledger, and how many records and links it looks up."""
    counts = Counter()

    def count(owner, name):
        method = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: counts.update([name]) or method(*given))

    def work_of(call):
        counts.clear()
        call()
        return counts.copy()

    count(Table, "decode")
    count(View, "record")
    count(View, "links_to")
    return work_of


@pytest.mark.parametrize("name", WRITES)
def test_ten_times_the_write_is_about_ten_times_the_work(pages, work_of, name, monkeypatch):
    monkeypatch.setattr(import_module("erstwhile.files.vault.pages.push"), "_PAGES_AT_ONCE", 4)
    with pages("small") as small, pages("large") as large:
        little, much = work_of(WRITES[name](small, 3)), work_of(WRITES[name](large, 30))

    assert much.total() > little.total()
    assert all(much[kind] < 15 * little[kind] for kind in much), (little, much)


@pytest.mark.parametrize("about", [[], ["Ana"]])
def test_a_new_claim_costs_the_same_on_a_short_page_and_on_a_long_one(pages, work_of, about):
    work = []
    for count in (2, 30):
        with pages(count) as opened:
            stored(opened.agent, sentences(count, about=about))
            opened.sync()
            stored(opened.agent, [{"text": "One more.", "about": about}])
            work.append(work_of(opened.sync)["decode"])
            assert "- One more." in opened.read(opened.names()[0])

    assert work[0] == work[1]
