"""Lists that are kept with a space and caught up after each write."""

import random

from erstwhile import Memory
from erstwhile.app.memory import LocalMemory
from erstwhile.app.session import Session
from erstwhile.model.records import Author
from erstwhile.recall.newest import newest, shortlist
from erstwhile.recall.reach import Reach
from erstwhile.store.ledger import Selection
from erstwhile.system.settings import load_settings
from tests.driving import revise, store

LIMIT = 2


def foremost(view, selection, limit):
    return view.tables.brief.foremost(view.position, selection, other_than=[], limit=limit)


def citation(record):
    return record.citation


def test_a_kept_list_is_what_reading_anew_would_give(home):
    chance = random.Random(1)
    session = Session(load_settings(home), Author("reader", "python", "agent"), project="shop", background=False)
    notes = []
    with Memory(actor="writer", project="shop") as writer, LocalMemory(session):
        for number in range(24):
            importance = chance.choice([0.1, 0.3, 0.7, 0.9])
            if number < 6 or number % 3 == 0:
                project = chance.choice(["shop", "global"])
                notes.append(store(writer, f"Note {number}", kind="note", project=project, importance=importance)["id"])
            elif number % 6 == 1:
                revise(writer, notes.pop(chance.randrange(len(notes))), "archive")
            else:
                revise(writer, chance.choice(notes), "amend", importance=importance + number / 1000)

            with session.space().view() as view:
                selection = Selection(kinds=["note"], shares=Reach("shop").shares)
                assert shortlist(view, selection, foremost, limit=LIMIT) == foremost(view, selection, LIMIT)
                latest = view.ledger.selected(view.position, Selection(kinds=["note"]), limit=LIMIT)
                assert list(newest(view, "note", LIMIT, citation).values()) == [note.citation for note in latest]
