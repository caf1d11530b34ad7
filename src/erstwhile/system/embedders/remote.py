"""An embedder that asks a service: its limits, retries and timeout, and the checks of its answers."""

import math
import random
import re
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Protocol

import numpy as np

from erstwhile.model.errors import Unavailable
from erstwhile.model.identity import digest
from erstwhile.model.replies import headline
from erstwhile.model.secrets import scrub
from erstwhile.model.text.passages import cut
from erstwhile.system.deadline import in_time, time_left
from erstwhile.system.embedders.base import Vectors, unit
from erstwhile.system.settings.sections import EmbedderSettings

# A token is at least a byte, so limits in tokens are kept by counting bytes. OpenAI takes 300,000 in a request.
_REQUEST_BYTES = 280_000
_SPECIAL_TOKENS = 4
_SHORTEST_PIECE = 16
_NEVER_TOO_LONG = 256
_ATTEMPTS = 6
_ATTEMPTS_UNANSWERED = 3
_FIRST_BACKOFF_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 60
_PAUSE_AFTER_SLOWNESS_SECONDS = 10
_MAY_BE_THE_TEXT = (400, 422, 500)
_HARMLESS = "Good morning."
_TOO_LONG = re.compile(
    r"too (long|large|many input)|context (length|size|window)|max\w* ?(length|tokens)|longer than", re.I
)


@dataclass(frozen=True, slots=True)
class Limits:
    """How many texts a service takes in one request, and how many tokens in one text."""

    texts: int
    tokens: int


class Failure(Exception):
    """A request's failure, in words that hold no key."""

    def __init__(
        self, cause: str, *, attempts: int = 1, wait: float = 0, halve_above: float = math.inf, status: int = 0
    ) -> None:
        super().__init__(cause)
        self.status = status
        self.attempts = attempts
        self.wait = wait
        self.halve_above = halve_above  # a request of more bytes than this may succeed in halves

    @property
    def too_long(self) -> bool:
        """Whether the service said that the request was too long."""
        return self.halve_above == _SHORTEST_PIECE

    def pause(self, attempt: int) -> float | None:
        """Return the seconds to wait after this attempt, which counts from 0, or None if another is hopeless."""
        pause: float = max(self.wait, _FIRST_BACKOFF_SECONDS * 2**attempt * random.uniform(0.75, 1))
        if attempt + 1 >= self.attempts or pause > min(time_left(), _LONGEST_WAIT_SECONDS):
            return None
        return pause


class Api(Protocol):
    """One service's request."""

    name: str
    limits: Limits

    def request(self, texts: list[str], *, query: bool) -> list[Any]:
        """Return one list of numbers for each text, in order, or raise `Failure`."""


@dataclass(frozen=True, slots=True)
class _Pause:
    """A time after a failure, in which calls that would not wait longer than `patience` fail at once."""

    until: float = 0
    patience: float = math.inf
    cause: str = ""
    failures: int = 0


class RemoteEmbedder:
    """An embedder whose vectors come from a service. Several threads may share one."""

    remote = True

    def __init__(self, api: Api, chosen: EmbedderSettings, closing: threading.Event) -> None:
        self._api = api
        self._chosen = chosen
        self._closing = closing
        self._batch = chosen.batch_size or api.limits.texts
        self._width = chosen.dimensions or 0
        self._pause = _Pause()
        self._has_answered = False
        manner = (chosen.dimensions, chosen.window, chosen.query_prefix or "", chosen.document_prefix or "")
        self.fingerprint = f"{chosen.provider}:{chosen.model}:{digest(repr(manner))[:16]}"

    def embed(self, texts: Sequence[str], *, query: bool = False) -> Vectors:
        """Return a row for each text. One over the service's limit is sent in pieces, which are averaged."""
        prefix = (self._chosen.query_prefix if query else self._chosen.document_prefix) or ""
        room = min(self._chosen.window or self._api.limits.tokens, self._api.limits.tokens)
        room = max(room - len(prefix.encode()) - _SPECIAL_TOKENS, _SHORTEST_PIECE)
        texts = [scrub(text).text for text in texts]  # a query, or text stored before a rule knew its secret
        # No service takes an empty text, or a lone surrogate.
        split = [_pieces(text.encode(errors="replace").decode(), room) or ["."] for text in texts]
        batches = _batches([piece for pieces in split for piece in pieces], self._batch)
        rows = (row for batch in batches for row in self._embed_batch(batch, prefix, query))
        vectors = [sum(next(rows) * len(piece) for piece in pieces) for pieces in split]
        return unit(np.array(vectors, np.float32).reshape(len(texts), self._width))

    def _embed_batch(self, texts: list[str], prefix: str, query: bool) -> Vectors:
        """Embed one batch, halving what the service finds too long: only it knows its model's window."""
        try:
            return self._checked(self._request_with_retries([prefix + text for text in texts], query), len(texts))
        except Failure as failure:
            if sum(len(text.strip().encode()) for text in texts) <= failure.halve_above:
                if query or not self._is_about_the_text(failure, prefix):
                    raise self._give_up(failure) from None
                if len(texts) == 1:
                    return self._last_try(prefix + texts[0])
        half = len(texts) // 2
        if half:
            return np.concatenate([self._embed_batch(part, prefix, query) for part in (texts[:half], texts[half:])])
        pieces = _halves(texts[0])
        rows = np.concatenate([self._embed_batch([piece], prefix, query) for piece in pieces])
        return unit(np.array([[len(piece) for piece in pieces]], np.float32) @ rows)

    def _is_about_the_text(self, failure: Failure, prefix: str) -> bool:
        """Return whether a service that has worked takes another text.

        A caller with a deadline leaves that question to the backlog.
        """
        if failure.status not in _MAY_BE_THE_TEXT or not self._has_answered or time_left() < math.inf:
            return False
        try:
            self._checked(self._request_once([prefix + _HARMLESS], query=False), 1)
        except Failure:
            return False
        return True

    def _last_try(self, text: str) -> Vectors:
        """Return the text's vector or, if it is refused again, one near no other. Keywords still find it."""
        try:
            return self._checked(self._request_once([text], query=False), 1)
        except Failure as failure:
            if failure.status not in _MAY_BE_THE_TEXT:
                raise self._give_up(failure) from None
        seed = list(digest(text).encode())
        return unit(np.random.default_rng(seed).standard_normal((1, self._width), np.float32))

    def _request_with_retries(self, texts: list[str], query: bool) -> list[Any]:
        pause = self._pause
        if time.monotonic() < pause.until and time_left() <= pause.patience:
            raise Unavailable(pause.cause)
        attempt = 0
        while True:
            try:
                return self._request_once(texts, query)
            except Failure as failure:
                seconds = failure.pause(attempt)
                if seconds is None or self._closing.wait(seconds):
                    raise
                attempt += 1

    def _request_once(self, texts: list[str], query: bool) -> list[Any]:
        left = time_left()
        timeout = self._chosen.timeout
        late = f"{self._api.name} did not answer in time."
        if left <= 0 or self._closing.is_set():
            raise Unavailable(late)
        began = time.monotonic()
        try:
            rows = in_time(lambda: self._api.request(texts, query=query), min(left, timeout), self._closing)
        except TimeoutError:
            if timeout < left and not self._closing.is_set():
                raise unanswered(f"did not answer within {timeout:g} seconds") from None
            # Too slow for a write may still be fast enough for a search, or for the backlog.
            until = time.monotonic() + _PAUSE_AFTER_SLOWNESS_SECONDS
            self._pause = _Pause(until, math.ceil(min(left, timeout)), late, self._pause.failures)
            raise Unavailable(late) from None
        if time.monotonic() - began < self._pause.patience / 2:
            self._pause = _Pause()
        return rows

    def _checked(self, rows: list[Any], count: int) -> Vectors:
        """Return the rows as unit vectors, or raise `Failure` if they are not what was asked for."""
        try:
            vectors = np.array(rows, np.float32)
        except (TypeError, ValueError):
            vectors = np.zeros(0, np.float32)
        has_all_rows = vectors.ndim == 2 and len(vectors) == count
        if not (has_all_rows and np.isfinite(vectors).all() and vectors.any(axis=1).all()):
            raise Failure("did not answer with one sound vector for each text. Check `model` and `url`")
        self._width = self._width or vectors.shape[1]
        if vectors.shape[1] != self._width:
            raise Failure(
                f"gave {vectors.shape[1]} dimensions, not {self._width}. "
                "If its model changed, restart and run `erstwhile reindex`; else check `dimensions`"
            )
        self._has_answered = True
        return unit(vectors)

    def _give_up(self, failure: Failure) -> Unavailable:
        """Begin a pause, which grows with each failure, and return the error to raise."""
        cause = f"{self._api.name} {failure}."
        failures = min(self._pause.failures + 1, 6)
        seconds = max(failure.wait, _FIRST_BACKOFF_SECONDS * 2**failures)
        self._pause = _Pause(time.monotonic() + seconds, math.inf, cause, failures)
        return Unavailable(cause)


def unanswered(cause: str) -> Failure:
    """Return the failure of a request that got no answer."""
    return Failure(f"{cause}. Check that it is running, and `url` and `timeout`", attempts=_ATTEMPTS_UNANSWERED)


def refusal(status: int, message: str, headers: Mapping[str, str], *, credentials: str, suspects: str = "") -> Failure:
    """Return the failure that an HTTP error means.

    `credentials` says where the key came from, and `suspects` which settings may be wrong.
    """
    if status in (401, 403):  # Without the message, which may quote a part of the key.
        return Failure(f"refused access (HTTP {status}). Check {credentials}")
    if 300 <= status < 400:
        return Failure(f"redirects elsewhere (HTTP {status}), and text goes only where you said. Correct `url`")
    reason = headline(scrub(message[:4000]).text, 200).rstrip(".") or "no reason given"
    cause = f"answered HTTP {status}: {reason}"
    if status == 413 or (status in (400, 422, 500) and _TOO_LONG.search(message)):
        return Failure(f"{cause}. Check `model` and `window`", halve_above=_SHORTEST_PIECE)
    if status in (408, 409, 429) or status >= 500:
        wait = _retry_after(headers)
        return Failure(f"{cause}. It will be asked again later", attempts=_ATTEMPTS, wait=wait, status=status)
    # Not every service says so when the length is what it objects to.
    halve_above = _NEVER_TOO_LONG if status in (400, 422) else math.inf
    return Failure(
        f"{cause}. Check {suspects or '`model`, `url` and `dimensions`'}", halve_above=halve_above, status=status
    )


def _retry_after(headers: Mapping[str, str]) -> float:
    """Return the seconds that a Retry-After header asks for, as a number or as a date."""
    value = headers.get("retry-after", "0").strip()
    try:
        seconds = float(value) if value[:1].isdigit() else parsedate_to_datetime(value).timestamp() - time.time()
    except ValueError:
        return 0
    return min(max(seconds, 0), 3600)


def _pieces(text: str, room: int) -> list[str]:
    """Cut a text into pieces of at most `room` bytes."""
    if not text.strip():
        return []
    if len(text.encode()) <= room:
        return [text]
    return [piece for half in _halves(text) for piece in _pieces(half, room)]


def _halves(text: str) -> list[str]:
    text = text.strip()
    return cut(text, max(len(text) * 3 // 5, 1))


def _batches(texts: list[str], most: int) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for text in texts:
        if batch and (len(batch) == most or size + len(text.encode()) > _REQUEST_BYTES):
            yield batch
            batch = []
            size = 0
        batch.append(text)
        size += len(text.encode())
    if batch:
        yield batch
