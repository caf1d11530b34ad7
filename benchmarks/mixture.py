"""Grows a space that holds every kind of record, through the real write path. Its vectors are synthetic."""

import random
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from benchmarks.corpus import Corpus, word
from benchmarks.growing import Perturbed
from erstwhile.app.memory import LocalMemory
from erstwhile.app.session import Session
from erstwhile.model.records import Author
from erstwhile.model.replies import Reply
from erstwhile.model.requests import writes
from erstwhile.model.requests.validation import validate_request
from erstwhile.recall.index import embedding
from erstwhile.system.settings import load_settings
from erstwhile.writing.submit import submit

ACTORS = ["claude-code", "codex", "cursor"]
HUBS = 8

# The records of one change.
_ENTITIES, _TRIPLES, _SENTENCES, _EVENTS, _NOTES = 4, 10, 8, 2, 1
_TYPES = ["person", "project", "technology", "organization"]
_RELATIONS = ["works_on", "depends_on", "knows_about", "related_to", "involved_in"]
_CLUSTER = 60
_ROUNDS_A_SOURCE, _ROUNDS_A_CORRECTION, _ROUNDS_A_PROPOSAL = 16, 10, 40


def name(entity: int) -> str:
    """The first few entities are the hubs."""
    return f"{word(entity * 7919 % 300_007 + 5_000)} {word(entity + 100)}".title()


def _triple(chance: random.Random, entities: int) -> dict[str, Any]:
    """One in seven ends at a hub, one in ten is a move, and the rest stay among neighbours."""
    subject, draw = chance.randrange(max(entities - _CLUSTER, 0), entities), chance.random()
    relation, object = (
        chance.choice(_RELATIONS),
        min(subject - subject % _CLUSTER + chance.randrange(_CLUSTER), entities - 1),
    )
    if draw < 0.15:
        relation, object = "uses", min(int(chance.expovariate(0.5)), HUBS - 1)
    elif draw < 0.25:
        relation, object = "works_at", chance.randrange(entities)
    period = {"valid_from": _month(chance)} if draw < 0.6 else {}
    text = f"{name(subject)} {relation.replace('_', ' ')} {name(object)}."
    return {"text": text, "subject": name(subject), "relation": relation, "object": name(object)} | period


def _month(chance: random.Random) -> str:
    return f"{chance.randint(2012, 2025)}-{chance.randint(1, 12):02}"


def _memories(corpus: Corpus, round: int) -> Iterator[dict[str, Any]]:
    chance, entities = random.Random(round), (round + 1) * _ENTITIES
    sentences = (corpus.claim(round * 100 + place) for place in range(100))
    for _ in range(_SENTENCES):
        yield next(sentences)
    for _ in range(_EVENTS):
        date = {"valid_from": f"{_month(chance)}-{chance.randint(1, 28):02}"} if chance.random() < 0.9 else {}
        yield next(sentences) | {"type": "event", "about": [name(chance.randrange(entities))]} | date
    for place in range(_NOTES):
        text = "\n\n".join(next(sentences)["text"] for _ in range(4))
        yield {"kind": "note", "title": f"Note {round}.{place}", "text": text}
    for entity in range(entities - _ENTITIES, entities):
        yield {"kind": "entity", "type": _TYPES[entity % len(_TYPES)], "title": name(entity)}
    triples = (_triple(chance, entities) for _ in range(_TRIPLES))
    yield from (triple for triple in triples if triple["subject"] != triple["object"])


def _remember(session: Session, memories: list[dict[str, Any]], reason: str) -> Reply:
    """As the tool does it, but without waiting for the model."""
    request = validate_request(writes.Remember, {"memories": memories, "reason": reason})
    return submit(session.space(), session.change_context("remember", request), "remember", request).result.as_reply()


def _round(corpus: Corpus, round: int, memory: LocalMemory, guest: LocalMemory) -> None:
    stored = _remember(memory.session, list(_memories(corpus, round)), f"Session {round}")["memories"]
    if round % _ROUNDS_A_SOURCE == 0:
        memory.ingest(**corpus.source(round // _ROUNDS_A_SOURCE))
    correction = {"id": stored[0]["id"], "action": "correct", "text": corpus.claim(round * 100 + 99)["text"]}
    if round % _ROUNDS_A_CORRECTION == 1:
        memory.revise([correction], reason="Misheard")
    if round % _ROUNDS_A_PROPOSAL == 2 and round < 150 * _ROUNDS_A_PROPOSAL:  # one actor's proposals are limited
        guest.revise([correction], reason="Read otherwise")


def _opened(home: Path, actor: str, mode: str = "direct") -> LocalMemory:
    settings = load_settings(home, space="default", mode=mode)
    return LocalMemory(Session(settings, Author(actor, "python", "agent"), project="global", background=False))


def _records(memory: LocalMemory) -> int:
    counts = memory.status()["counts"]
    return sum(counts[kind] for kind in ("claim", "entity", "note", "source"))


def grow(corpus: Corpus, home: Path, size: int) -> None:
    """Fills a new home with at least this many records. Passages are not counted."""
    home.mkdir(parents=True, exist_ok=True)
    with (home / "config.toml").open("a", encoding="utf-8") as config:
        config.write("[vault]\nfolder = false\n\n[backup]\ndaily = false\n")
    with ExitStack() as stack:
        agents = [stack.enter_context(_opened(home, actor)) for actor in ACTORS]
        guest, round, shown = stack.enter_context(_opened(home, "researcher", "inbox")), 0, time.monotonic()
        while round % 20 or (records := _records(guest)) < size:
            _round(corpus, round, agents[round % len(agents)], guest)
            round += 1
            if time.monotonic() > shown + 30:
                shown = time.monotonic()
                print(f"{records:,} of {size:,} records", flush=True)


def embed(corpus: Corpus, home: Path) -> None:
    """Gives a vector to whatever has none yet."""
    with _opened(home, ACTORS[0]) as memory:
        session, turn = memory.session, 0
        if (model := session.embeddings.model.get(wait=None)) is None:
            raise SystemExit(session.embeddings.warning())
        stand_ins = [Perturbed(model, topic, seed) for seed, topic in enumerate(corpus.topics)]
        while waiting := _unembedded(session):
            embedding.embed_entries(session.space(), stand_ins[turn % len(stand_ins)], waiting)
            turn += 1


def _unembedded(session: Session) -> list[int]:
    with session.space().view() as view:
        return view.index.unembedded(200)
