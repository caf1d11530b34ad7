"""What every embedding service needs around its one request: limits, retries, a timeout and checks of the answer.

The requests of OpenAI-compatible endpoints and of Ollama.

The requests of Amazon Bedrock's Titan and Cohere embedding models.
"""

import json
import math
import os
import random
import re
import threading
import time
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Protocol
from urllib.parse import urlsplit

import httpx2
import numpy as np

from erstwhile.model.errors import Unavailable
from erstwhile.model.identity import digest
from erstwhile.model.replies import headline
from erstwhile.model.secrets import scrub
from erstwhile.model.text.passages import cut
from erstwhile.system.deadline import in_time, time_left
from erstwhile.system.embedders.base import Vectors, unit
from erstwhile.system.settings.sections import DreamModelSettings, EmbedderSettings

# A token is at least a byte, so limits in tokens are kept by counting bytes. OpenAI takes 300,000 in a request.
_REQUEST_BYTES = 280_000
_SPECIAL_TOKENS = 4
_SHORTEST_PIECE = 16
_NEVER_TOO_LONG = 256
_ATTEMPTS, _ATTEMPTS_UNANSWERED = 6, 3
_FIRST_BACKOFF_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 60
_REST_AFTER_SLOWNESS_SECONDS = 10
_MAY_BE_THE_TEXT = (400, 422, 500)
_HARMLESS = "Good morning."
_TOO_LONG = re.compile(
    r"too (long|large|many input)|context (length|size|window)|max\w* ?(length|tokens)|longer than", re.I
)


@dataclass(frozen=True, slots=True)
class Limits:
    texts: int
    tokens: int


class Failure(Exception):
    """A request's failure, in words that hold no key."""

    def __init__(
        self, cause: str, *, attempts: int = 1, wait: float = 0, halve_above: float = math.inf, status: int = 0
    ) -> None:
        super().__init__(cause)
        self.status = status
        self.attempts, self.wait = attempts, wait
        self.halve_above = halve_above  # a request of more bytes than this may succeed in halves

    @property
    def too_long(self) -> bool:
        """The service said so."""
        return self.halve_above == _SHORTEST_PIECE

    def pause(self, attempt: int) -> float | None:
        """Seconds to wait after this attempt, which counts from 0. None where another is hopeless."""
        pause: float = max(self.wait, _FIRST_BACKOFF_SECONDS * 2**attempt * random.uniform(0.75, 1))
        return None if attempt + 1 >= self.attempts or pause > min(time_left(), _LONGEST_WAIT_SECONDS) else pause


def unanswered(cause: str) -> Failure:
    return Failure(f"{cause}. Check that it is running, and `url` and `timeout`", attempts=_ATTEMPTS_UNANSWERED)


def refusal(status: int, message: str, headers: Mapping[str, str], *, credentials: str, suspects: str = "") -> Failure:
    """Reads an HTTP error. `credentials` says where the key came from, and `suspects` which settings may be wrong."""
    if status in (401, 403):  # Without the message, which may quote a part of the key.
        return Failure(f"refused access (HTTP {status}). Check {credentials}")
    if 300 <= status < 400:
        return Failure(f"redirects elsewhere (HTTP {status}), and text goes only where you said. Correct `url`")
    cause = f"answered HTTP {status}: {headline(scrub(message[:4000]).text, 200).rstrip('.') or 'no reason given'}"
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
    """Seconds, from a number of them or from a date."""
    value = headers.get("retry-after", "0").strip()
    try:
        seconds = float(value) if value[:1].isdigit() else parsedate_to_datetime(value).timestamp() - time.time()
    except ValueError:
        return 0
    return min(max(seconds, 0), 3600)


class Api(Protocol):
    """One service's request."""

    name: str
    limits: Limits

    def request(self, texts: list[str], *, query: bool) -> list[Any]:
        """One list of numbers for each text, in order. Raises `Failure`."""


@dataclass(frozen=True, slots=True)
class _Rest:
    """After a failure, calls that would not wait longer than `patience` fail at once for a while."""

    until: float = 0
    patience: float = math.inf
    cause: str = ""
    failures: int = 0


class RemoteEmbedder:
    """Several threads may share one."""

    remote = True

    def __init__(self, api: Api, chosen: EmbedderSettings, closing: threading.Event) -> None:
        self._api, self._chosen, self._closing = api, chosen, closing
        self._batch = chosen.batch_size or api.limits.texts
        self._width = chosen.dimensions or 0
        self._rest = _Rest()
        self._has_answered = False
        manner = (chosen.dimensions, chosen.window, chosen.query_prefix or "", chosen.document_prefix or "")
        self.fingerprint = f"{chosen.provider}:{chosen.model}:{digest(repr(manner))[:16]}"

    def embed(self, texts: Sequence[str], *, query: bool = False) -> Vectors:
        """A text over the service's limit is sent in pieces, whose vectors are averaged."""
        prefix = (self._chosen.query_prefix if query else self._chosen.document_prefix) or ""
        room = min(self._chosen.window or self._api.limits.tokens, self._api.limits.tokens)
        room = max(room - len(prefix.encode()) - _SPECIAL_TOKENS, _SHORTEST_PIECE)
        texts = [scrub(text).text for text in texts]  # a query, or text stored before a rule knew its secret
        # No service takes an empty text, or a lone surrogate.
        split = [_pieces(text.encode(errors="replace").decode(), room) or ["."] for text in texts]
        batches = _batches([piece for pieces in split for piece in pieces], self._batch)
        rows = (row for batch in batches for row in self._embedded(batch, prefix, query))
        vectors = [sum(next(rows) * len(piece) for piece in pieces) for pieces in split]
        return unit(np.array(vectors, np.float32).reshape(len(texts), self._width))

    def _embedded(self, texts: list[str], prefix: str, query: bool) -> Vectors:
        """Only the service knows its model's window, so what it finds too long is halved until it fits."""
        try:
            return self._checked(self._patiently([prefix + text for text in texts], query), len(texts))
        except Failure as failure:
            if sum(len(text.strip().encode()) for text in texts) <= failure.halve_above:
                if query or not self._is_about_the_text(failure, prefix):
                    raise self._given_up(failure) from None
                if len(texts) == 1:
                    return self._last_try(prefix + texts[0])
        if half := len(texts) // 2:
            return np.concatenate([self._embedded(part, prefix, query) for part in (texts[:half], texts[half:])])
        pieces = _halved(texts[0])
        rows = np.concatenate([self._embedded([piece], prefix, query) for piece in pieces])
        return unit(np.array([[len(piece) for piece in pieces]], np.float32) @ rows)

    def _is_about_the_text(self, failure: Failure, prefix: str) -> bool:
        """Whether a service that has worked takes another text. A caller with a deadline leaves that to the backlog."""
        if failure.status not in _MAY_BE_THE_TEXT or not self._has_answered or time_left() < math.inf:
            return False
        try:
            self._checked(self._once([prefix + _HARMLESS], query=False), 1)
        except Failure:
            return False
        return True

    def _last_try(self, text: str) -> Vectors:
        """The text's vector or, if it is refused again, one that is near no other. Keywords still find such a text."""
        try:
            return self._checked(self._once([text], query=False), 1)
        except Failure as failure:
            if failure.status not in _MAY_BE_THE_TEXT:
                raise self._given_up(failure) from None
        seed = list(digest(text).encode())
        return unit(np.random.default_rng(seed).standard_normal((1, self._width), np.float32))

    def _patiently(self, texts: list[str], query: bool) -> list[Any]:
        rest, attempt = self._rest, 0
        if time.monotonic() < rest.until and time_left() <= rest.patience:
            raise Unavailable(rest.cause)
        while True:
            try:
                return self._once(texts, query)
            except Failure as failure:
                if (pause := failure.pause(attempt)) is None or self._closing.wait(pause):
                    raise
                attempt += 1

    def _once(self, texts: list[str], query: bool) -> list[Any]:
        left, timeout = time_left(), self._chosen.timeout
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
            until = time.monotonic() + _REST_AFTER_SLOWNESS_SECONDS
            self._rest = _Rest(until, math.ceil(min(left, timeout)), late, self._rest.failures)
            raise Unavailable(late) from None
        if time.monotonic() - began < self._rest.patience / 2:
            self._rest = _Rest()
        return rows

    def _checked(self, rows: list[Any], count: int) -> Vectors:
        try:
            vectors = np.array(rows, np.float32)
        except (TypeError, ValueError):
            vectors = np.zeros(0, np.float32)
        if vectors.ndim != 2 or len(vectors) != count or not (np.isfinite(vectors).all() and vectors.any(axis=1).all()):
            raise Failure("did not answer with one sound vector for each text. Check `model` and `url`")
        self._width = self._width or vectors.shape[1]
        if vectors.shape[1] != self._width:
            raise Failure(
                f"gave {vectors.shape[1]} dimensions, not {self._width}. "
                "If its model changed, restart and run `erstwhile reindex`; else check `dimensions`"
            )
        self._has_answered = True
        return unit(vectors)

    def _given_up(self, failure: Failure) -> Unavailable:
        cause, failures = f"{self._api.name} {failure}.", min(self._rest.failures + 1, 6)
        seconds = max(failure.wait, _FIRST_BACKOFF_SECONDS * 2**failures)
        self._rest = _Rest(time.monotonic() + seconds, math.inf, cause, failures)
        return Unavailable(cause)


def _pieces(text: str, room: int) -> list[str]:
    if not text.strip():
        return []
    if len(text.encode()) <= room:
        return [text]
    return [piece for half in _halved(text) for piece in _pieces(half, room)]


def _halved(text: str) -> list[str]:
    text = text.strip()
    return cut(text, max(len(text) * 3 // 5, 1))


def _batches(texts: list[str], most: int) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for text in texts:
        if batch and (len(batch) == most or size + len(text.encode()) > _REQUEST_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(text)
        size += len(text.encode())
    if batch:
        yield batch


_FOREIGN = "answered, but not as an embedding service does. Check `url` and `provider`"


class Connection:
    """To one address, with the key that a variable holds."""

    def __init__(self, chosen: EmbedderSettings | DreamModelSettings, variable: str) -> None:
        self._variable = variable
        self._key = _key(variable)
        self._client = httpx2.Client(
            headers={"User-Agent": "erstwhile"} | ({"Authorization": f"Bearer {self._key}"} if self._key else {}),
            timeout=chosen.timeout,
            follow_redirects=False,
            # A proxy would carry text that was meant for this machine away from it.
            trust_env=not chosen.is_loopback,
        )
        weakref.finalize(self, self._client.close)

    def _refusal(self, response: httpx2.Response, suspects: str = "") -> Failure:
        if "insufficient_quota" in response.text:  # A 429 that no waiting mends.
            return Failure("says that the account's quota is used up. Check its billing")
        message = _message(response).replace(self._key, "[key]") if self._key else _message(response)
        variable = self._variable
        credentials = f"the key in {variable}" if variable else "`api_key_env`, which names the variable with the key"
        return refusal(response.status_code, message, response.headers, credentials=credentials, suspects=suspects)


class _Service(Connection):
    def __init__(self, chosen: EmbedderSettings) -> None:
        super().__init__(chosen, chosen.api_key_env)
        self.name = f"The embedding service at {urlsplit(chosen.url).netloc}"
        self._chosen = chosen

    def _post(self, path: str, body: dict[str, Any]) -> Any:
        chosen = self._chosen
        body = {"model": chosen.model, **body} | ({"dimensions": chosen.dimensions} if chosen.dimensions else {})
        try:
            response = self._client.post(chosen.url.removesuffix(path) + path, json=body)
        except httpx2.TimeoutException:
            raise TimeoutError from None
        except httpx2.HTTPError as error:
            raise unanswered(f"can't be reached ({type(error).__name__})") from None
        if not response.is_success:
            raise self._refusal(response)
        try:
            return response.json()
        except ValueError:
            raise Failure(_FOREIGN) from None


class OpenAi(_Service):
    limits = Limits(texts=64, tokens=8192)

    def request(self, texts: list[str], *, query: bool) -> list[Any]:
        answer = self._post("/embeddings", {"input": texts, "encoding_format": "float"})
        try:
            # Some compatible servers leave out an index of 0.
            rows = {item.get("index", 0): item["embedding"] for item in answer["data"]}
            return [rows[index] for index in range(len(answer["data"]))]
        except (AttributeError, KeyError, TypeError):
            raise Failure(_FOREIGN) from None


class Ollama(_Service):
    limits = Limits(texts=16, tokens=8192)

    def request(self, texts: list[str], *, query: bool) -> list[Any]:
        # Left to itself, Ollama drops the end of a long text without a word.
        answer = self._post("/api/embed", {"input": texts, "truncate": False})
        try:
            return list(answer["embeddings"])
        except (KeyError, TypeError):
            raise Failure(_FOREIGN) from None


def _key(variable: str) -> str:
    key = os.environ.get(variable, "").strip() if variable else ""
    if variable and not re.fullmatch(r"[!-~]+", key):
        problem = "holds characters that no key has" if key else "is not set"
        raise Unavailable(f"The variable {variable} {problem}. Put the key in it, in the MCP client's settings too.")
    return key


def _message(response: httpx2.Response) -> str:
    """OpenAI nests its message in `error`; Ollama's `error` is the message."""
    try:
        error = response.json()["error"]
        return str(error["message"] if isinstance(error, dict) else error)
    except (KeyError, TypeError, ValueError):
        return response.text


_CREDENTIALS = "your AWS credentials, and that they may invoke this model in this region"


class Bedrock:
    name = "Amazon Bedrock"

    def __init__(self, chosen: EmbedderSettings) -> None:
        self._chosen = chosen
        self._cohere = "cohere.embed" in chosen.model
        if not self._cohere and "titan-embed-text" not in chosen.model:
            raise Unavailable(
                "On Bedrock, `model` is a Titan Text Embeddings or a Cohere Embed model, "
                "such as amazon.titan-embed-text-v2:0 or cohere.embed-multilingual-v3."
            )
        # Cohere v3 takes 2,048 characters. Its limit of 512 tokens shows only as an error, which halves the text.
        self.limits = Limits(96, 2048 if "-v3" in chosen.model else 8192) if self._cohere else Limits(1, 8192)
        if (chosen.batch_size or 1) > self.limits.texts:
            raise Unavailable(f"{chosen.model} takes {self.limits.texts} at a time. Lower or remove `batch_size`.")
        self._client = _client(chosen)

    def request(self, texts: list[str], *, query: bool) -> list[Any]:
        dimensions = self._chosen.dimensions
        try:
            if not self._cohere:
                body: dict[str, Any] = {"inputText": texts[0]} | ({"dimensions": dimensions} if dimensions else {})
                return [self._invoke(body)["embedding"]]
            body = {"texts": texts, "input_type": "search_query" if query else "search_document", "truncate": "NONE"}
            found = self._invoke(body | ({"output_dimension": dimensions} if dimensions else {}))["embeddings"]
            return list(found["float"] if isinstance(found, dict) else found)
        except (KeyError, TypeError, ValueError):
            raise Failure("answered without vectors. Check `model`") from None

    def _invoke(self, body: dict[str, Any]) -> Any:
        from botocore import exceptions

        kind = "application/json"
        try:
            answer = self._client.invoke_model(
                modelId=self._chosen.model, body=json.dumps(body), contentType=kind, accept=kind
            )
            return json.loads(answer["body"].read())
        except exceptions.ClientError as error:
            meta, message = error.response["ResponseMetadata"], error.response["Error"].get("Message") or ""
            raise refusal(meta["HTTPStatusCode"], message, meta["HTTPHeaders"], credentials=_CREDENTIALS) from None
        except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
            raise unanswered(f"can't be reached ({type(error).__name__})") from None
        except exceptions.BotoCoreError as error:
            raise Failure(f"could not be asked ({type(error).__name__}). Check {_CREDENTIALS}") from None


def _client(chosen: EmbedderSettings) -> Any:
    try:
        import boto3
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError
    except ImportError:
        raise Unavailable("Bedrock needs boto3, from the `bedrock` extra: pip install 'erstwhile[bedrock]'") from None
    config = Config(
        connect_timeout=chosen.timeout,
        read_timeout=chosen.timeout,
        retries={"total_max_attempts": 1},  # boto3's own retries would not heed a caller's deadline.
        ignore_configured_endpoint_urls=True,  # Only config.toml says where text goes.
        proxies={} if chosen.is_loopback else None,
    )
    try:
        session = boto3.Session(region_name=chosen.region or None)
        return session.client("bedrock-runtime", endpoint_url=chosen.url or None, config=config)
    except BotoCoreError as error:
        raise Unavailable(
            f"Amazon Bedrock is not set up ({type(error).__name__}). Check `region`, and {_CREDENTIALS}."
        ) from None
