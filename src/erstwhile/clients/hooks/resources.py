"""What a hook reads with: a space, the models and the checkout. A server lends its own, which are open already."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from erstwhile.system.settings import Settings

if TYPE_CHECKING:
    from erstwhile.recall.search.sentence_judge import SentenceJudge
    from erstwhile.recall.space import Space
    from erstwhile.system.embedders.loader import EmbedderLoader

_JUDGE_WAIT_SECONDS = 1.2


class Resources:
    """Those of a hook that runs in its own process: opened for one answer."""

    model_wait = 2.0  # seconds that the embedding model may take to load

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @contextmanager
    def space(self, name: str) -> Iterator["Space"]:
        """Open a space for the length of the block."""
        from erstwhile.writing.spaces import open_space

        space = open_space(self.settings, name)
        with closing(space.database):
            yield space

    def model(self) -> "EmbedderLoader":
        from erstwhile.system.embedders.loader import EmbedderLoader

        return EmbedderLoader(self.settings)

    @contextmanager
    def judge(self, space: "Space") -> Iterator["SentenceJudge"]:
        """Provide the pair judge for one search, and afterwards store what it has judged."""
        from erstwhile.recall.search.sentence_judge import SentenceJudge
        from erstwhile.recall.usage import UsageRecorder, UsageWriter
        from erstwhile.system.pair_judge.loader import PairJudgeLoader

        judge = SentenceJudge(PairJudgeLoader(self.settings), patience=_JUDGE_WAIT_SECONDS)
        yield judge
        if judge.new:
            with closing(UsageWriter(self.settings)) as writer:
                UsageRecorder(writer, [space.name]).judged(space, judge)
