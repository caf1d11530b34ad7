"""One request for a page: who asks, in which space, at which two times, and with what.

How a page, or an action that a form posts to, is declared.

A browser's form changes line endings and NUL. What the owner didn't touch must come back as it was.
"""

import importlib
import pkgutil
import re
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlencode

from starlette.datastructures import MultiDict
from starlette.responses import Response

from erstwhile.app.memory import LocalMemory
from erstwhile.app.session import Session
from erstwhile.files.vault.watcher import pulse
from erstwhile.model.errors import Refused
from erstwhile.model.replies import Reply, without_empty
from erstwhile.recall.view import View
from erstwhile.server.dashboard import pages
from erstwhile.server.dashboard.security import Visitor

_LARGEST = 10**9


@dataclass(frozen=True, slots=True)
class Visit:
    visitor: Visitor
    space: str
    memory: LocalMemory  # reaches this space alone
    path: str  # below /s/SPACE
    given: MultiDict  # the query, and the fields of a form
    parts: Mapping[str, str]  # of the path, by the names that its route gives them

    @property
    def session(self) -> Session:
        return self.memory.session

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
        return without_empty(**{name: self.text(name) for name in names})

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


@dataclass(frozen=True, slots=True)
class Shown:
    template: str
    title: str
    values: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Done:
    """An action's outcome: where to go next, and what to tell the owner there."""

    message: str
    go: str = ""  # by default, back to the page of the form
    undo: str = ""  # the action that takes it back, with its arguments, from `visit.url`
    question: str = ""  # nothing was done: the form must ask this first


Handler = Callable[[Visit], Shown | Done | Response]


@dataclass(frozen=True, slots=True)
class Route:
    path: str  # below /s/SPACE
    handler: Handler
    method: str
    section: str = ""  # the entry of the navigation that it belongs to
    is_timed: bool = False  # whether the two sliders move it
    for_owner: bool = False


_ROUTES: list[Route] = []


def page(path: str, *, section: str = "", timed: bool = False, for_owner: bool = False) -> Callable[[Handler], Handler]:
    """A page never changes the memory."""
    return lambda handler: _add(Route(path, handler, "GET", section, timed, for_owner))


def action(path: str) -> Callable[[Handler], Handler]:
    """Only a space's owner gets to an action, and only through a form of the dashboard's own."""
    return lambda handler: _add(Route(path, handler, "POST", for_owner=True))


def _add(route: Route) -> Handler:
    _ROUTES.append(route)
    return route.handler


def every_route() -> list[Route]:
    for module in pkgutil.iter_modules(pages.__path__):
        importlib.import_module(f"{pages.__name__}.{module.name}")
    return _ROUTES


_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def retyped(stored: str, sent: str) -> str:
    """Lines that were there keep their own characters, and new ones end as most of the others do."""
    kept: dict[str, deque[str]] = defaultdict(deque)
    for line in _LINE.findall(stored):
        kept[_as_in_a_form(line)].append(line)
    ending = "\r\n" if 2 * stored.count("\r\n") > stored.count("\n") else "\n"
    lines = _LINE.findall(_as_in_a_form(sent))
    return "".join(kept[line].popleft() if kept[line] else line.replace("\n", ending) for line in lines)


def is_untouched(stored: str, sent: str) -> bool:
    """Of a field of one line, which drops line breaks."""
    return _as_in_a_form(stored).replace("\n", "").strip() == sent.strip()


def _as_in_a_form(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text).replace("\0", "\ufffd")
