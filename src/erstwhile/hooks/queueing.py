"""Capture on a device: the transcript's new turns are scrubbed, and wait in the outbox."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from erstwhile.hooks.event import Event
from erstwhile.hooks.state import State
from erstwhile.hooks.tying import calls_in, tie_of
from erstwhile.importing.finding import Finder
from erstwhile.importing.report import Report
from erstwhile.importing.routing import Found
from erstwhile.link import Link
from erstwhile.model.identity import digest
from erstwhile.model.records import new_id
from erstwhile.readers.claude_code.calls import Call
from erstwhile.relay import packing
from erstwhile.relay.messages import Delivery, Tie
from erstwhile.relay.outbox import Outbox
from erstwhile.settings import Settings

_TIES_AT_ONCE = 100


def queue(settings: Settings, link: Link, event: Event) -> None:
    path, default = Path(event.transcript_path), next(iter(link.reach(settings)))
    finder = Finder(settings, Report(), default)
    state, batch, keys = State(settings, event.session_id), new_id(), list[str]()
    queued = state.queued()

    def is_new(*identity: str) -> bool:
        if (key := digest(link.url, link.actor, *identity)) not in queued:
            keys.append(key)
        return key not in queued

    def deliveries(found: Found) -> Iterator[Delivery]:
        material = found.material
        # Whatever the space: after a change of default, what was said under the old one must not follow.
        parts = [part for part in material.parts if is_new(packing.part_key(material, part))]
        for parcel in packing.parcels(replace(found, material=replace(material, parts=parts)), link.max_bytes):
            yield Delivery(batch=batch, parcels=[parcel])

    def takes_ties(call: Call) -> bool:
        return link.spaces.get(finder.routing.space(path, call.directory) or default) == "direct"

    found = [one for one in finder.read(path) if isinstance(one, Found)]
    # Setup has said which spaces take no conversations. Turns for one that the token lacks are set aside, and seen.
    kept = [one for one in found if link.spaces.get(one.space) in ("direct", None)]
    turns = [delivery for one in kept for delivery in deliveries(one)]
    calls = [call for call in calls_in(path, finder.routing).values() if takes_ties(call) and is_new(call.made)]
    Outbox(settings).put([*turns, *_ties(calls, batch)])
    state.note_queued(keys)


def _ties(calls: list[Call], batch: str) -> Iterator[Delivery]:
    for start in range(0, len(calls), _TIES_AT_ONCE):
        yield Delivery(batch=batch, ties=[Tie(made=one.made, **tie_of(one)) for one in calls[start:][:_TIES_AT_ONCE]])
