"""Takes the state of the caller's checkout for a write, before the write lock."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from erstwhile.app.session import Session
from erstwhile.model.code.rewording import reworded
from erstwhile.model.errors import Refused
from erstwhile.model.records import parse_citation
from erstwhile.model.requests import writes
from erstwhile.model.requests.validation import parse
from erstwhile.recall.caller_code import CallerCode
from erstwhile.recall.space import Space
from erstwhile.recall.state import merges
from erstwhile.recall.state.code_changes import code_changes
from erstwhile.writing.commit import ChangeContext

# These may assert a record again, or reword it.
_ANCHORING = ("correct", "confirm", "amend")


def with_code_state(session: Session, space: Space, context: ChangeContext, request: writes.Write) -> ChangeContext:
    """Return the context with how the caller's checkout stands for all that the request says or vouches for."""
    code = session.code()
    if code is None or code.checkout is None or session.workplace.names_another_project(session.settings):
        return context
    texts = list(_texts(space, code, request))
    return replace(context, code=code.checkout.state_for(texts)) if texts else context


def _texts(space: Space, code: CallerCode, request: writes.Write) -> Iterator[str]:
    """Yield the texts that a request may anchor. An item that is not valid is left for the plan to refuse."""
    references = []
    match request:
        case writes.Ingest():
            yield request.text
            yield from (message.text for message in request.messages)
        case writes.Remember():
            for memory in request.memories:
                with suppress(Refused):
                    yield from _said(parse(writes.NewMemory, memory))
        case writes.Revise():
            for given in request.revisions:
                with suppress(Refused):
                    revision = parse(writes.Revision, given)
                    if revision.action in _ANCHORING:
                        references.append(revision.id)
                        yield from _said(revision)
        case writes.Resolve():
            for judged in request.verdicts:
                with suppress(Refused):
                    verdict = parse(writes.Verdict, judged)
                    references += [part for part in verdict.id.split(":") if parse_citation(part)]
                    yield verdict.text
    if references:
        yield from _stored(space, code if isinstance(request, writes.Resolve) else None, references)


def _said(item: writes.Content) -> list[str]:
    return [item.text, *(text for evidence in item.evidence for text in (evidence.path, evidence.quote))]


def _stored(space: Space, code: CallerCode | None, references: list[str]) -> list[str]:
    """Return the texts of these records, with the paths and quotes of their evidence.

    With `code`, also their wording once they follow it, which a verdict may give them.
    """
    texts = []
    with space.view(code=code) as view:
        view.preload(cited[0] for cited in map(parse_citation, references) if cited)
        for reference in references:
            with suppress(Refused):
                record = merges.root(view, view.named(reference).id)
                changes = code_changes(view, record)
                texts += [record.text, reworded(record.text, changes), *(change.new_path for change in changes)]
                for assertion in merges.assertions_of(view, record.id):
                    texts += [assertion.path, assertion.quote]
    return texts
