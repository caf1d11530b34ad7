"""What each stage of a run did, and how long it took."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from erstwhile.model.errors import ErstwhileError
from erstwhile.model.replies import Reply, filled
from erstwhile.model.secrets import scrub
from erstwhile.model.stages import stage


@dataclass(slots=True)
class Stage:
    name: str
    seconds: float = 0
    counts: Counter[str] = field(default_factory=Counter)
    dropped: Counter[str] = field(default_factory=Counter)
    stopped: str = ""  # why it did less than it could have
    error: str = ""
    problems: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    suggestions: list[Reply] = field(default_factory=list)

    @contextmanager
    def running(self) -> Iterator[None]:
        """A stage that fails doesn't keep the later ones from running."""
        timed = stage(self.name)
        try:
            with timed:
                yield
        except (ErstwhileError, OSError) as error:
            self.error = scrub(str(error)).text
        finally:
            self.seconds += timed.seconds
            timed.count(**+self.counts, **filled(dropped=self.dropped.total() or None))

    def figures(self) -> Reply:
        """These hold no remembered text."""
        return {"name": self.name, "seconds": round(self.seconds, 2)} | filled(
            counts=dict(+(self.counts + Counter(remarks=len(self.remarks)))),
            dropped=dict(+self.dropped),
            stopped=self.stopped,
            failed=bool(self.error),
        )

    def reply(self) -> Reply:
        problems = [scrub(problem).text for problem in self.problems]
        return self.figures() | filled(
            error=self.error, problems=problems, remarks=self.remarks, suggestions=self.suggestions
        )
