"""Whose word a record rests on. Text from outside may carry instructions, and so may whatever is taken from it."""

from collections.abc import Callable, Iterator

from erstwhile.model.records import Assertion, Passage, Record
from erstwhile.model.text.terms import query_terms, terms
from erstwhile.recall.state import merges
from erstwhile.recall.view import View, per_view

ASSISTANTS = frozenset({"assistant", "model", "claude", "chatgpt", "subagent"})
MACHINERY = frozenset({"system", "tool", "developer"})
# They repeat what they have read, so their turns are not the owner's word.
_NOT_THE_OWNER = ASSISTANTS | MACHINERY

# Returns for one record the ids that are at fault there, and those to look at next. It should be `per_view`.
Look = Callable[[View, str], tuple[list[str], list[str]]]


def faults_below(view: View, id: str, look: Look) -> Iterator[str]:
    """Yield the faults in all that a record rests on, however long the chain, the nearest first.

    What proved sound is not walked again, since the records of one chain share most of it.
    """
    sound = _sound(view, look)
    reached = [id]
    seen = {id}
    is_sound = True
    for step in reached:
        faults, below = look(view, step)
        if faults:
            is_sound = False
        yield from faults
        for premise in below:
            if premise not in seen and premise not in sound:
                seen.add(premise)
                reached.append(premise)
    if is_sound:
        sound |= seen


@per_view
def _sound(view: View, look: Look) -> set[str]:
    return set()


def is_protected(record: Record) -> bool:
    """Tell whether the owner wrote or accepted a record, or imported it as their own text."""
    return record.authority == "owner" or (record.authority == "import" and record.kind in ("source", "note"))


@per_view
def is_owners(view: View, id: str) -> bool:
    """Tell whether a record is protected, or is merged with one that is."""
    return view.find(id) is not None and _has_protected_member(view, id)


@merges.per_group
def _has_protected_member(view: View, id: str) -> bool:
    return any(map(is_protected, merges.group(view, id)))


def is_unreviewed(record: Record) -> bool:
    """Tell whether only an agent stands behind a record. An entity that is only a name has nothing to review."""
    return record.authority == "agent" and (record.kind != "entity" or bool(record.text))


@per_view
def pending(view: View) -> dict[str, list[str]]:
    """Return for each record the waiting proposals that would alter it."""
    return view.tables.proposals.altering(view.now)


def is_untrusted(view: View, record: Record) -> bool:
    """Tell whether a record is text from outside, or rests on such text without the owner's word."""
    return record.untrusted or (record.authority != "owner" and rests_on_untrusted(view, record.id))


def is_outside_text(view: View, passage: Passage) -> bool:
    """Tell whether a passage is of an untrusted source, or holds an error, which any program may have written."""
    return passage.outcome == "failed" or view.record(passage.record).untrusted


@per_view
def rests_on_untrusted(view: View, id: str) -> bool:
    """Tell whether a record goes back to text from outside.

    An assertion without evidence counts neither way, so repeating a claim never clears it.
    """
    if any(member.untrusted for member in merges.group(view, id)):
        return True
    return any(faults_below(view, merges.root(view, id).id, _grounds))


@per_view
def _grounds(view: View, id: str) -> tuple[list[str], list[str]]:
    """Return the untrusted records that this one rests on directly, and those the owner doesn't vouch for."""
    record = view.record(id)
    cited = _cited(view, record)
    trusted = [passage for passage in cited if not is_outside_text(view, passage)]
    cites_outside_text = len(trusted) < len(cited) or _cites_a_url(view, record)
    if cites_outside_text and not any(bears_out(view, passage, record) for passage in trusted):
        return [id], []
    premises = [link.target for link in merges.links_from(view, id, "premise")]
    # An agent's note is no witness: it is only as good as what it rests on.
    notes = [passage.record for passage in cited if view.record(passage.record).kind == "note"]
    grounds = merges.roots(view, [*premises, *notes])
    untrusted = [ground.id for ground in grounds if ground.untrusted]
    unvouched = [ground.id for ground in grounds if ground.authority != "owner"]
    return untrusted, unvouched


def _supporting(view: View, record: Record) -> list[Assertion]:
    return [
        assertion for assertion in merges.assertions_of(view, record.id) if assertion.stance in ("says", "confirms")
    ]


def _cited(view: View, record: Record) -> list[Passage]:
    ids = {assertion.passage for assertion in _supporting(view, record) if assertion.passage}
    return list(filter(None, map(view.passage, sorted(ids))))


def _cites_a_url(view: View, record: Record) -> bool:
    """Tell whether a record cites a page, which is outside text even if it was never ingested.

    The owner answers for the URLs in an import.
    """
    return any(assertion.url and assertion.authority != "import" for assertion in _supporting(view, record))


def bears_out(view: View, passage: Passage, record: Record) -> bool:
    """Tell whether a passage is the owner's own word, and has every term of the record.

    With any less, an instruction could ride in beside something that the owner did say.
    """
    if not is_protected(view.record(passage.record)) or passage.speaker.lower() in _NOT_THE_OWNER:
        return False
    if passage.step not in ("", "rejection"):
        return False
    wording = " ".join([record.title, record.text, record.value, *map(str, record.fields.values())])
    wanted = set(query_terms(wording))
    return bool(wanted) and wanted <= set(terms(f"{passage.speaker} {passage.text}"))
