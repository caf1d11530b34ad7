"""The server's half of checking code for a device. The device's half is `clients/relay/checking.py`."""

from collections.abc import Iterable, Sequence

from erstwhile.clients.relay.messages import STATEMENT_CHARS, STATEMENTS, CodeReport, SentStatement, texts_in
from erstwhile.model.code.anchors import CodeChange, CodeState, Statement
from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest
from erstwhile.model.replies import Reply

_MOST_CHARS = 4_000_000  # of all the statements in one answer


class DeviceCheckout:
    """Stands for a device's checkout during one request. It answers from the device's report, and notes each question.

    A statement that the report doesn't name counts as unchanged, until the device has checked it and asks again.
    """

    def __init__(self, report: CodeReport, arguments: object = None) -> None:
        self._arguments = arguments
        self._unstated: list[str] = []
        self._report = report
        self._consulted: dict[str, SentStatement] = {}
        self._chars = 0

    @property
    def was_consulted(self) -> bool:
        return bool(self._consulted or self._unstated)

    def state_for(self, texts: Iterable[str], /) -> CodeState:
        """Return the reported state. If that is not for all of these texts, refuse the write so as to ask for it."""
        report = self._report
        given = {"", *(text.strip() for text in texts_in(self._arguments))}
        stored = dict.fromkeys(text[:STATEMENT_CHARS] for text in texts if text.strip() not in given)
        stated = set(report.stated)
        unstated = [text for text in list(stored)[:STATEMENTS] if digest(text) not in stated]
        if unstated and report.state.commit and not report.is_last:
            self._unstated = unstated
            raise Refused("The device is asked how its code stands. Nothing was changed.")
        return report.state.state()

    def changes(
        self,
        statements: Sequence[Statement],
        /,
        *,
        at: int | None = None,
        patience: float | None,
        overtime: float | None = None,
    ) -> list[tuple[CodeChange, ...] | None]:
        return [self._changes_of(SentStatement.of(statement, at)) for statement in statements]

    def lines(self, statement: Statement, change: CodeChange, /) -> None:
        """Give no lines: source code stays on the device."""

    def warm(self) -> None:
        """Do nothing, as the device prepares its own checkout."""

    def consulted(self) -> Reply:
        """Return what it was asked about, as the JSON of `Consulted`."""
        statements = [sent.model_dump(exclude_defaults=True) for sent in self._consulted.values()]
        return {"statements": statements, "texts": self._unstated}

    def _changes_of(self, sent: SentStatement) -> tuple[CodeChange, ...] | None:
        if sent.key not in self._consulted:
            chars = len(sent.text) + sum(len(evidence.quote) for evidence in sent.evidence)
            if len(self._consulted) == STATEMENTS or self._chars + chars > _MOST_CHARS:
                return None  # the device won't hear of it, so nothing that it has reported can be relied on
            self._consulted[sent.key] = sent
            self._chars += chars
        changes = self._report.changes.get(sent.key, None if self._report.is_last else [])
        return None if changes is None else tuple(change.change() for change in changes)
