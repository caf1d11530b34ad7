"""Writes conversations without a model. It is light to import, for tests that start several writers."""

from erstwhile.app.session import Session
from erstwhile.model.imports import Part, SourceText
from erstwhile.model.records import Author
from erstwhile.system.settings import load_settings
from erstwhile.writing.commit import commit
from erstwhile.writing.ingest import keep


def open_session():
    return Session(load_settings(None), Author("tester", "python", "agent"), project="global", background=False)


def say(session, origin, texts):
    material = SourceText(origin=origin, type="conversation", title="Talk", parts=[Part(text) for text in texts])
    commit(session.space(), session.change_context("ingest"), lambda draft: keep(draft, material, "global"))
