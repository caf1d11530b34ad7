"""A device's half of checking code: it checks the statements that an answer rests on, against its own checkout.

The server takes every statement that it was told nothing of as unchanged, and lists those that it consulted. If the
checkout agrees, the answer stands. Otherwise the request is made again, with what the checkout says.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from erstwhile.clients.relay.messages import (
    CHANGES_OF_ONE,
    STATEMENTS,
    CodeReport,
    Consulted,
    SentChange,
    SentState,
    texts_in,
)
from erstwhile.model.code.anchors import CodeState
from erstwhile.model.errors import Refused, Unavailable
from erstwhile.model.identity import digest
from erstwhile.model.replies import Reply
from erstwhile.model.requests.validation import parse
from erstwhile.recall.caller_code import CallerCode

Ask = Callable[[CodeReport | None], Reply]
# By a statement's key. None stands for a check that wasn't finished.
Results = dict[str, list[SentChange] | None]

_REPEATS = 3  # a label may lower a hit, and so bring up others that weren't checked yet
_REMEMBERED = 200
_ENTRY_BYTES = 32  # of a key in a report, without its changes
_REPORT_BYTES = 800_000  # proxies often take no more than a megabyte


class RefusedForNow(Refused):
    """A refusal that may not stand once the server is told more of the code. Nothing was written."""

    def __init__(self, message: str, consulted: object) -> None:
        super().__init__(message)
        self.consulted = consulted


@dataclass
class CodeChecks:
    """Makes requests whose answers are right for this device's checkout."""

    max_bytes: int  # of a request to the server
    # The latest changes that were found. They are only a first guess, which saves a request while it is right.
    _remembered: Results = field(default_factory=dict)

    def read(self, code: CallerCode | None, ask: Ask) -> Reply:
        """Return the answer to a request that changes nothing."""
        if code is None:
            return ask(None)
        guess = self._remembered
        found: Results = {}
        report = CodeReport(changes=guess)
        for repeats in range(_REPEATS + 1):
            reply = ask(report)
            consulted = _parsed(reply.pop("consulted", {}))
            found |= _check(code, consulted, found)
            changes = self._fitted(_changed(found))
            if report.is_last or _agree(consulted, report.changes, changes):
                break
            if repeats + 1 < _REPEATS:
                report = CodeReport(changes=changes, is_repeat=True)
            else:
                report = CodeReport(changes=self._fitted(found), is_repeat=True, is_last=True)
        self._remember(found)
        return reply

    def write(self, code: CallerCode | None, arguments: Mapping[str, Any], ask: Ask, *, has_state: bool) -> Reply:
        """Return the answer to a write, which goes with the checkout's state if it `has_state`.

        It carries no guess, since it can't be taken back, and is made again only after a refusal.
        """
        if code is None or code.checkout is None:
            return ask(None)
        found: Results = {}
        stored: list[str] = []
        repeats = 0
        while True:
            state = code.checkout.state_for([*texts_in(arguments), *stored]) if has_state else CodeState()
            report = CodeReport(
                state=SentState.of(state),
                stated=[digest(text) for text in stored],
                changes=self._fitted(_changed(found)),
                is_repeat=repeats > 0,
                is_last=repeats == _REPEATS,
            )
            try:
                reply = ask(report)
            except RefusedForNow as refusal:
                consulted = _parsed(refusal.consulted)
                found |= _check(code, consulted, found)
                is_informed = not consulted.texts and _agree(consulted, report.changes, self._fitted(_changed(found)))
                if is_informed or report.is_last:
                    raise
                stored = [*stored, *consulted.texts][:STATEMENTS]
                repeats += 1
            else:
                reply.pop("consulted", None)
                return reply

    def _remember(self, found: Results) -> None:
        earlier = {key: changes for key, changes in self._remembered.items() if key not in found}
        latest = [(key, changes) for key, changes in self._fitted(_changed(found | earlier)).items() if changes]
        self._remembered = dict(latest[:_REMEMBERED])

    def _fitted(self, results: Results) -> Results:
        """Return as many results as a request has room for. Changes that don't fit are told as not checked."""
        room = min(self.max_bytes // 2, _REPORT_BYTES)
        keys = list(results)[: room // 2 // _ENTRY_BYTES]
        room -= len(keys) * _ENTRY_BYTES
        fitted: Results = {}
        for key in keys:
            room -= sum(len(change.model_dump_json().encode()) + 1 for change in results[key] or ())
            fitted[key] = results[key] if room >= 0 else None
        return fitted


def _parsed(given: object) -> Consulted:
    try:
        return parse(Consulted, given)
    except Refused:
        raise Unavailable("The server's list of statements to check is malformed. Upgrade both machines.") from None


def _check(code: CallerCode, consulted: Consulted, known: Results) -> Results:
    """Check the statements that are not `known` yet, together for each time that they are asked about."""
    by_time = defaultdict(list)
    for sent in consulted.statements:
        if sent.key not in known:
            by_time[sent.at].append(sent)
    results: Results = {}
    for at, batch in by_time.items():
        if code.checkout is None:
            results |= {sent.key: [] for sent in batch}
            continue
        found = code.changes(code.checkout, [sent.statement() for sent in batch], at)
        for sent, changes in zip(batch, found, strict=True):
            results[sent.key] = None if changes is None else list(map(SentChange.of, changes[:CHANGES_OF_ONE]))
    return results


def _agree(consulted: Consulted, told: Results, found: Results) -> bool:
    """Tell whether the server was told of each statement that it consulted what the checkout says of it."""
    return all(told.get(sent.key, []) == found.get(sent.key, []) for sent in consulted.statements)


def _changed(results: Results) -> Results:
    """Return the results that differ from what the server assumes."""
    return {key: changes for key, changes in results.items() if changes != []}
