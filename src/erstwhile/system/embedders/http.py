"""The requests of OpenAI-compatible endpoints and of Ollama, and the connection that language models share."""

import os
import re
import weakref
from typing import Any
from urllib.parse import urlsplit

import httpx2

from erstwhile.model.errors import Unavailable
from erstwhile.system.embedders.remote import Failure, Limits, refusal, unanswered
from erstwhile.system.settings.sections import DreamModelSettings, EmbedderSettings

_NOT_A_SERVICE = "answered, but not as an embedding service does. Check `url` and `provider`"


class Connection:
    """An HTTP client for one address, with the key that an environment variable holds."""

    def __init__(self, chosen: EmbedderSettings | DreamModelSettings, variable: str) -> None:
        self._variable = variable
        self._key = _key(variable)
        headers = {"User-Agent": "erstwhile"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        self._client = httpx2.Client(
            headers=headers,
            timeout=chosen.timeout,
            follow_redirects=False,
            # A proxy would carry text that was meant for this machine away from it.
            trust_env=not chosen.is_loopback,
        )
        weakref.finalize(self, self._client.close)

    def _refusal(self, response: httpx2.Response, suspects: str = "") -> Failure:
        if "insufficient_quota" in response.text:  # A 429 that no waiting mends.
            return Failure("says that the account's quota is used up. Check its billing")
        message = _message(response)
        if self._key:
            message = message.replace(self._key, "[key]")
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
        body = {"model": chosen.model, **body}
        if chosen.dimensions:
            body["dimensions"] = chosen.dimensions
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
            raise Failure(_NOT_A_SERVICE) from None


class OpenAi(_Service):
    """The embedding request of an OpenAI-compatible endpoint."""

    limits = Limits(texts=64, tokens=8192)

    def request(self, texts: list[str], *, query: bool) -> list[Any]:
        answer = self._post("/embeddings", {"input": texts, "encoding_format": "float"})
        try:
            # Some compatible servers leave out an index of 0.
            rows = {item.get("index", 0): item["embedding"] for item in answer["data"]}
            return [rows[index] for index in range(len(answer["data"]))]
        except (AttributeError, KeyError, TypeError):
            raise Failure(_NOT_A_SERVICE) from None


class Ollama(_Service):
    """The embedding request of Ollama's own API."""

    limits = Limits(texts=16, tokens=8192)

    def request(self, texts: list[str], *, query: bool) -> list[Any]:
        # Left to itself, Ollama drops the end of a long text without a word.
        answer = self._post("/api/embed", {"input": texts, "truncate": False})
        try:
            return list(answer["embeddings"])
        except (KeyError, TypeError):
            raise Failure(_NOT_A_SERVICE) from None


def _key(variable: str) -> str:
    key = os.environ.get(variable, "").strip() if variable else ""
    if variable and not re.fullmatch(r"[!-~]+", key):
        problem = "holds characters that no key has" if key else "is not set"
        raise Unavailable(f"The variable {variable} {problem}. Put the key in it, in the MCP client's settings too.")
    return key


def _message(response: httpx2.Response) -> str:
    """Return an error's message. OpenAI nests it in `error`; Ollama's `error` is the message."""
    try:
        error = response.json()["error"]
        return str(error["message"] if isinstance(error, dict) else error)
    except (KeyError, TypeError, ValueError):
        return response.text
