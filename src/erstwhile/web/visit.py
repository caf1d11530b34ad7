"""One request for a page: who asks, in which space, at which two times, and with what."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from starlette.datastructures import MultiDict

from erstwhile.memory import Memory
from erstwhile.model.errors import Refused
from erstwhile.model.replies import Reply, filled
from erstwhile.recall.view import View
from erstwhile.session import Session
from erstwhile.vault.watching import pulse
from erstwhile.web.access import Visitor

_LARGEST = 10**9


@dataclass(frozen=True, slots=True)
class Visit:
    visitor: Visitor
    space: str
    memory: Memory  # reaches this space alone
    path: str  # below /s/SPACE
    given: MultiDict  # the query, and the fields of a form
    parts: Mapping[str, str]  # of the path, by the names that its route gives them

    @property
    def session(self) -> Session:
        return self.memory._session

    @property
    def is_owner(self) -> bool:
        return self.visitor.spaces[self.space]

    @property
    def times(self) -> dict[str, str]:
        """`valid_at` and `known_at`, where the sliders have set them."""
        return self.arguments("valid_at", "known_at")

    def view(self) -> AbstractContextManager[View]:
        return self.session.space().view(self.text("known_at"))

    def pulse(self) -> Reply:
        """Its `beat` moves whenever any process changes what a page would show."""
        position, waiting = pulse(self.session.space())
        return {"beat": f"{position}.{waiting}", "waiting": waiting}

    def text(self, name: str) -> str:
        return str(self.given.get(name, "")).strip()

    def texts(self, name: str) -> list[str]:
        return [value.strip() for value in self.given.getlist(name) if value.strip()]

    def number(self, name: str, default: int = 0) -> int:
        if not (text := self.text(name)):
            return default
        if not (text.isascii() and text.isdecimal() and len(text) < 10):
            raise Refused(f"`{name}` must be a whole number from 0 to {_LARGEST - 1:,}.")
        return int(text)

    def arguments(self, *names: str) -> dict[str, str]:
        """Those that were given, for a tool, which checks them."""
        return filled(**{name: self.text(name) for name in names})

    def url(self, path: str = "/", /, **query: Any) -> str:
        """Another page of this space, at the same two times."""
        return _address(self.space, path, self.times | query)

    def here(self, **changed: Any) -> str:
        """This page with some arguments changed. An empty one is dropped."""
        kept = {name: self.texts(name) for name in self.given}
        return _address(self.space, self.path, kept | changed)

    def link(self, id: str) -> str:
        """The page of a record or a passage."""
        return self.url(f"/records/{id}")


def _address(space: str, path: str, query: Mapping[str, Any]) -> str:
    encoded = urlencode({name: value for name, value in query.items() if value}, doseq=True)
    return f"/s/{space}{quote(path, safe='/@')}" + f"?{encoded}" * bool(encoded)
