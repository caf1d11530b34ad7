"""The owner's side of a story, without starting a command for each decision."""

import time

from erstwhile.model.requests.writes import Approve
from erstwhile.writing.proposals import decide
from erstwhile.writing.submit import submit


def accept(owner, proposal, comment=""):
    return decide.accept(owner.session.space(), owner.session.author, proposal, comment).result.as_reply()


def reject(owner, proposal, comment=""):
    return decide.reject(owner.session.space(), owner.session.author, proposal, comment).as_reply()


def reconsider(owner, proposal):
    return decide.reconsider(owner.session.space(), owner.session.author, proposal).as_reply()


def approve(owner, *ids):
    return submit(
        owner.session.space(), owner.session.change_context("approve"), "approve", Approve(ids=list(ids))
    ).result.as_reply()


def lives_in(city, who="Ana", **more):
    return {"text": f"{who} lives in {city}", "subject": who, "relation": "lives_in", "object": city, **more}


def labels(memory, id):
    return memory.fetch(id).get("labels", [])


def changes(memory):
    return memory.status()["counts"]["change"]


def as_it_stands(memory, id):
    """All that only the owner may change about a record of theirs."""
    hit = memory.fetch(id)
    kept = "citation title text type subject relation object value fields tags aliases project world pinned confidence"
    return {name: hit.get(name) for name in f"{kept} status valid_from valid_until".split()}


def let_pass(monkeypatch, *, hours):
    now = time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: now() + hours * 3_600 * 10**9)
