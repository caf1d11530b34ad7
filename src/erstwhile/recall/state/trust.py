"""Whose word a record rests on. Text from outside may carry instructions, and so may whatever is taken from it.

Walks down from a record through all that it rests on, however long the chain.
"""

from collections.abc import Callable, Iterator

from erstwhile.model.records import Passage, Record
from erstwhile.model.replies import Reply, without_empty
from erstwhile.model.text.terms import query_terms, terms
from erstwhile.recall.state import merges
from erstwhile.recall.view import View, per_view

# Of one record: the ids that are at fault there, and those to look at next. It should be `per_view`.
Look = Callable[[View, str], tuple[list[str], list[str]]]


def faults_below(view: View, id: str, look: Look) -> Iterator[str]:
    """The nearest first. What proved sound is not walked again, since the records of one chain share most of it."""
    sound, reached, seen, is_sound = _sound(view, look), [id], {id}, True
    for step in reached:
        faults, below = look(view, step)
        is_sound = is_sound and not faults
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


ASSISTANTS = frozenset({"assistant", "model", "claude", "chatgpt"})
MACHINERY = frozenset({"system", "tool", "developer"})
# They repeat what they have read, so their turns are not the owner's word.
_NOT_THE_OWNER = ASSISTANTS | MACHINERY


def is_protected(record: Record) -> bool:
    """The owner wrote or accepted it, or imported it as their own text."""
    return record.authority == "owner" or (record.authority == "import" and record.kind in ("source", "note"))


@per_view
def is_owners(view: View, id: str) -> bool:
    """It is protected, or one with a record that is."""
    return view.find(id) is not None and any(map(is_protected, merges.group(view, id)))


def is_unreviewed(record: Record) -> bool:
    """An entity that is only a name has nothing to review."""
    return record.authority == "agent" and (record.kind != "entity" or bool(record.text))


@per_view
def pending(view: View) -> dict[str, list[str]]:
    """For each record that a waiting proposal would alter, those proposals."""
    return view.tables.proposals.altering(view.now)


def taint(view: View, record: Record) -> Reply:
    """For a reply that quotes a record without the rest of its hit."""
    return without_empty(labels=["untrusted"] * is_untrusted(view, record))


def is_untrusted(view: View, record: Record) -> bool:
    return record.untrusted or (record.authority != "owner" and rests_on_untrusted(view, record.id))


@per_view
def rests_on_untrusted(view: View, id: str) -> bool:
    """A saying without evidence counts neither way, so repeating a claim never clears it."""
    if any(member.untrusted for member in merges.group(view, id)):
        return True
    return any(faults_below(view, merges.root(view, id).id, _grounds))


@per_view
def _grounds(view: View, id: str) -> tuple[list[str], list[str]]:
    """The untrusted records that it rests on directly, and those others for which the owner doesn't vouch."""
    record = view.record(id)
    cited = _cited(view, record)
    tainted = {passage.id for passage in cited if view.record(passage.record).untrusted}
    is_tainted = bool(tainted) or _cites_a_url(view, record)
    if is_tainted and not any(bears_out(view, passage, record) for passage in cited if passage.id not in tainted):
        return [id], []
    ids = [link.target for link in merges.links_from(view, id, "premise")]
    # An agent's note is no witness: it is only as good as what it rests on.
    below = merges.roots(view, [*ids, *(p.record for p in cited if view.record(p.record).kind == "note")])
    return [one.id for one in below if one.untrusted], [one.id for one in below if one.authority != "owner"]


def _cited(view: View, record: Record) -> list[Passage]:
    ids = {a.passage for a in merges.sayings(view, record.id) if a.passage and a.stance in ("says", "confirms")}
    return list(filter(None, map(view.passage, sorted(ids))))


def _cites_a_url(view: View, record: Record) -> bool:
    """A page that was never ingested is outside text all the same. The owner answers for the URLs in an import."""
    supporting = (one for one in merges.sayings(view, record.id) if one.stance in ("says", "confirms"))
    return any(one.url and one.authority != "import" for one in supporting)


def bears_out(view: View, passage: Passage, record: Record) -> bool:
    """It takes every term. With any less, an instruction could ride in beside something that the owner did say."""
    if not is_protected(view.record(passage.record)) or passage.speaker.lower() in _NOT_THE_OWNER:
        return False
    wanted = set(query_terms(" ".join([record.title, record.text, record.value, *map(str, record.fields.values())])))
    return bool(wanted) and wanted <= set(terms(f"{passage.speaker} {passage.text}"))
