"""What earlier imports brought in, by the other system's keys. A receipt outlives its record, but not an undo."""

import json
from dataclasses import replace
from typing import Any

from erstwhile.model.errors import Refused
from erstwhile.model.imports import Ref
from erstwhile.model.records import Mark, Passage
from erstwhile.model.tombstones import Hasher
from erstwhile.writing.draft import Draft

RECEIPT = "imported"

_ENDS = ("id", "subject", "object")


class Withheld(Refused):
    """An entry that is left out by design. The message is the reason that the report counts."""


class Receipts:
    """One system's receipts. A key may be a name or a sentence that is erased later, so only keyed hashes are kept."""

    def __init__(self, draft: Draft, system: str) -> None:
        self._draft = draft
        self._view = draft.view
        self._system = system
        # The tombstones' key would go with an undo of the import that made it. The first change stays.
        first = draft.view.ledger.change(position=1)
        self._hasher = Hasher((first.id if first else draft.change_id).encode())

    def find(self, key: str) -> Mark | None:
        name = self._hasher.label(self._system, key)
        return next(iter(self._view.ledger.rows(Mark, self._view.position, kind=RECEIPT, name=name)), None)

    def fingerprint(self, content: object) -> str:
        return self._hasher.label(json.dumps(content, default=repr))[:16]

    def write(self, key: str, old: Mark | None, fingerprint: str, **value: Any) -> None:
        """Note an entry's version. All are listed, so an older export imported after a newer one reverts nothing."""
        seen = old.value["seen"] if old else []
        value["seen"] = [*seen, fingerprint]
        if old:
            self._draft.amend(old, replace(old, value=value))
        else:
            self._draft.add(Mark(kind=RECEIPT, name=self._hasher.label(self._system, key), value=value))

    def share(self, id: str) -> None:
        """Note that two entries came to one record, so that neither may rewrite or remove it."""
        if not self.is_shared(id):
            self.write(f"\0shared {id}", None, "")

    def is_shared(self, id: str) -> bool:
        return self.find(f"\0shared {id}") is not None

    def resolved(self, item: dict[str, Any], dangling: list[Ref]) -> dict[str, Any]:
        """Return the item with an id for each reference, without what is empty or leads nowhere."""
        done = {name: self._value(value, dangling) for name, value in item.items() if name != "evidence"}
        if any(isinstance(item.get(name), Ref) and not done[name] for name in _ENDS):
            raise Withheld("entries that refer to a missing record")
        if item.get("others") and not done["others"] and item.get("action") != "end":
            raise Withheld("entries that refer to a missing record")
        pieces = (self._evidence(piece, dangling) for piece in item.get("evidence") or ())
        done["evidence"] = [piece for piece in pieces if piece.keys() - {"quote"}]
        return {name: value for name, value in done.items() if value not in (None, "", [], {})}

    def _value(self, value: Any, dangling: list[Ref]) -> Any:
        if isinstance(value, Ref):
            return self._id(value, dangling)
        if isinstance(value, list | tuple):
            pairs = ((given, self._value(given, dangling)) for given in value)
            return [found for given, found in pairs if found or not isinstance(given, Ref)]
        if isinstance(value, dict):
            return {name: self._value(member, dangling) for name, member in value.items()}
        return value

    def _id(self, ref: Ref, dangling: list[Ref]) -> str | None:
        """Return the id that a reference stands for. One that dangles is noted, and gives its name, if any."""
        receipt = self.find(ref.key)
        id = receipt.value.get("id", "") if receipt else ""
        if id and self._view.find(id):
            return str(id)
        if self._view.is_erased(id):
            raise Withheld("entries about something erased since")
        dangling.append(ref)
        return ref.name or None

    def _evidence(self, piece: dict[str, Any], dangling: list[Ref]) -> dict[str, Any]:
        """Return a piece of evidence with the passage that holds its quote, in place of a reference to a source."""
        piece = {name: value for name, value in piece.items() if value}
        ref = piece.get("passage")
        if not isinstance(ref, Ref):
            return piece
        del piece["passage"]
        source = self._id(replace(ref, name=""), dangling)
        if not source:
            piece.pop("quote", None)
            return piece
        quote = " ".join(str(piece.get("quote", "")).split())
        is_located = any(passage.locator == ref.locator for passage in self._draft.quoting(source, ""))

        def holding(words: str) -> Passage | None:
            found = self._draft.quoting(source, words)
            return next((passage for passage in found if passage.locator == ref.locator or not is_located), None)

        if not holding(quote):
            piece.pop("quote", None)
        # A quote that runs on over a cut is cited by the passage in which it begins.
        cited = holding(quote) or holding(quote[:40]) or holding("")
        return piece | {"passage": cited.id} if cited else piece
