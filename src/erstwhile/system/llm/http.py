"""An OpenAI-compatible chat endpoint. Ollama is asked by its own route, where it can be told not to cut a prompt."""

import json
import time
from functools import cached_property
from itertools import count
from typing import Any
from urllib.parse import urlsplit

import httpx2

from erstwhile.model.errors import Unavailable
from erstwhile.system.deadline import in_time
from erstwhile.system.embedders.http import Connection
from erstwhile.system.embedders.remote import Failure, unanswered
from erstwhile.system.llm.command import ANSWER_BYTES, BadAnswer, Late
from erstwhile.system.settings.sections import DreamModelSettings

_PATH = "/chat/completions"
_ANSWER_TOKENS = 4_096
_LEAST_CONTEXT_TOKENS = 8_192
# No tokenizer packs a prompt of ids and prose so tightly.
_MOST_BYTES_A_TOKEN = 8
_NOT_A_CHAT_ENDPOINT = "answered, but not as a chat endpoint does. Check `url`"


class Endpoint(Connection):
    """A language model that is asked over HTTP."""

    def __init__(self, chosen: DreamModelSettings) -> None:
        super().__init__(chosen, chosen.key_variable)
        self.name = chosen.model
        self._chosen = chosen
        self._url = chosen.url.removesuffix(_PATH)
        self._context_tokens = _LEAST_CONTEXT_TOKENS

    def answer(self, prompt: str) -> str:
        attempts = count()
        while True:
            try:
                return in_time(lambda: self._request(prompt), self._chosen.timeout)
            except TimeoutError:
                raise Late from None
            except Failure as failure:
                if failure.too_long:
                    raise BadAnswer("prompt too long for the model") from None
                pause = failure.pause(next(attempts))
                if pause is None:
                    raise Unavailable(f"The model at {urlsplit(self._chosen.url).netloc} {failure}.") from None
                time.sleep(pause)

    def _request(self, prompt: str) -> str:
        # No temperature and no limit on tokens: some models refuse the one, and services name the other differently.
        body = {"model": self._chosen.model, "messages": [{"role": "user", "content": prompt}]}
        size = len(prompt.encode(errors="replace"))
        try:
            if self._is_ollama:
                return self._ask_ollama(body, size)
            return self._ask_compatible(body, size)
        except (httpx2.ReadTimeout, httpx2.WriteTimeout):
            raise TimeoutError from None
        except httpx2.HTTPError as error:
            raise unanswered(f"can't be reached ({type(error).__name__})") from None
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
            raise Failure(_NOT_A_CHAT_ENDPOINT) from None

    @cached_property
    def _is_ollama(self) -> bool:
        """Whether the server's root greets as Ollama's does, whatever its address."""
        if not self._url.endswith("/v1"):
            return False
        with self._client.stream("GET", self._url.removesuffix("v1")) as response:
            return next(response.iter_bytes(), b"").startswith(b"Ollama is running")

    def _ask_ollama(self, body: dict[str, Any], size: int) -> str:
        # The context only grows, since each change has the model loaded again.
        while self._context_tokens < size // 2 + _ANSWER_TOKENS:
            self._context_tokens *= 2
        uncut = {"stream": False, "truncate": False, "shift": False, "options": {"num_ctx": self._context_tokens}}
        answer = self._post(self._url.removesuffix("v1") + "api/chat", body | uncut)
        return _text(answer["message"], answer.get("done_reason"))

    def _ask_compatible(self, body: dict[str, Any], size: int) -> str:
        answer = self._post(self._url + _PATH, body)
        tokens_read = (answer.get("usage") or {}).get("prompt_tokens")
        if self._chosen.is_loopback and tokens_read and tokens_read * _MOST_BYTES_A_TOKEN < size:
            raise BadAnswer("prompt too long for the model")
        choice = answer["choices"][0]
        return _text(choice["message"], choice.get("finish_reason"))

    def _post(self, url: str, body: dict[str, Any]) -> Any:
        with self._client.stream("POST", url, json=body) as response:
            content = _read_within_limit(response)
        if not response.is_success:
            wait = {"retry-after": response.headers.get("retry-after", "0")}
            raise self._refusal(
                httpx2.Response(response.status_code, headers=wait, content=content), "`model` and `url`"
            )
        return json.loads(content)


def _read_within_limit(response: httpx2.Response) -> bytes:
    content = bytearray()
    for chunk in response.iter_bytes():
        content += chunk
        if len(content) > ANSWER_BYTES:
            raise BadAnswer("answer too long")
    return bytes(content)


def _text(message: dict[str, Any], ending: object) -> str:
    text = message.get("content")
    if ending in ("length", "content_filter"):
        raise BadAnswer("answer cut off")
    if not isinstance(text, str):
        raise BadAnswer("answer without text")
    return text
