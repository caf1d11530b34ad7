"""What a server lends a hook: its open spaces and its models."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from erstwhile.app.runtime import Runtime
from erstwhile.clients.hooks.resources import Resources
from erstwhile.model.errors import ErstwhileError
from erstwhile.recall.search.sentence_judge import PassagePair, SentenceJudge
from erstwhile.recall.space import Space
from erstwhile.recall.usage import UsageRecorder
from erstwhile.recall.view import View
from erstwhile.store.judgements import JudgedPair
from erstwhile.system.background import CALLS, Task
from erstwhile.system.embedders.loader import EmbedderLoader
from erstwhile.system.pair_judge.loader import PairJudgeLoader
from erstwhile.system.settings import Settings


class LentResources(Resources):
    """A server's spaces and models, under a hook's own settings."""

    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        super().__init__(settings)
        self._runtime = runtime
        if runtime.embeddings.model.fingerprint:  # it was loaded once, and keywords do while it loads again
            self.model_wait = 0

    @contextmanager
    def space(self, name: str) -> Iterator[Space]:
        with CALLS.running():
            kept = self._kept(name)
            if kept:
                yield kept
            else:
                with super().space(name) as opened:
                    yield opened

    def model(self) -> EmbedderLoader:
        self._runtime.embeddings.wake()  # its rounds also unload the model when it is idle
        return self._runtime.embeddings.model

    def expect_prompt(self) -> None:
        """Begin to load the embedding model, while the person is still typing."""
        if not self._runtime.embeddings.model.remote:
            self.model().get(wait=0, download=False)

    @contextmanager
    def judge(self, space: Space) -> Iterator[SentenceJudge]:
        """Provide the stored judgements alone. New pairs are judged afterwards, for the next search."""
        judge = _StoredJudgements(self._runtime.embeddings.judging.model)
        yield judge
        if judge.unjudged and space is self._kept(space.name):
            Task("judging for a hook", partial(self._judge_later, space, judge), delays_exit=True)

    def _kept(self, name: str) -> Space | None:
        """Return the server's own open space, unless it wasn't granted that one or can no longer read it."""
        if name in self._runtime.settings.grants:
            with suppress(ErstwhileError):
                space = self._runtime.space(name)
                with space.view():
                    return space
        return None

    def _judge_later(self, space: Space, asked: "_StoredJudgements") -> None:
        judge = SentenceJudge(self._runtime.embeddings.judging.model)
        with space.view() as view:
            if view.index.state().get("epoch", "") == asked.epoch:
                judge.judgements(view, asked.unjudged)
        UsageRecorder(self._runtime.usage_writer, [space.name]).judged(space, judge)


class _StoredJudgements(SentenceJudge):
    """Gives the judgements that the index holds, and lists the pairs that have none."""

    def __init__(self, model: PairJudgeLoader) -> None:
        super().__init__(model)
        self.unjudged: list[PassagePair] = []
        self.epoch = ""  # the index's, when the pairs were read

    def _judge(self, view: View, pairs: list[PassagePair]) -> list[JudgedPair]:
        self.unjudged += pairs
        self.epoch = view.index.state().get("epoch", "")
        return []
