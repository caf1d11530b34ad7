"""What the ledger keeps of a checkout beside a text: how the code stood when it was said."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from erstwhile.model.code.anchors import CodeState
from erstwhile.model.time.dates import SECOND

NO_STATE = CodeState()

_RECENT = 300 * SECOND


@dataclass(frozen=True, slots=True)
class CodeStamp:
    """The state of the code when a text was written. It is empty for what was said in no checkout, or to 0.1.0."""

    state: CodeState = NO_STATE
    at: int | None = None  # only of a rewording and of a note's passage, which have no time of their own

    def as_json(self) -> dict[str, Any]:
        members = {name: value for name, value in asdict(self.state).items() if value}
        if self.at is not None:
            members["at"] = self.at
        return members

    @classmethod
    def of(cls, members: dict[str, Any]) -> Self:
        """Return the stamp that `as_json` gave these members."""
        state = {name: tuple(value) if isinstance(value, list) else value for name, value in dict(members).items()}
        at = state.pop("at", None)
        return cls(CodeState(**state), at)  # type: ignore[arg-type]


NO_STAMP = CodeStamp()


def is_recent(said_at: int | None, now: int) -> bool:
    """Tell whether the working tree may be taken to stand as it did when something was said."""
    return said_at is not None and abs(now - said_at) <= _RECENT
