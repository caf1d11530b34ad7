"""One request for a page, what a page or an action answers, and how either is declared."""

import importlib
import pkgutil
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlencode

from starlette.datastructures import MultiDict
from starlette.responses import Response

from erstwhile.app.memory import LocalMemory
from erstwhile.app.review_queues import memories_waiting
from erstwhile.app.session import Session
from erstwhile.files.vault.watcher import pulse
from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.replies import Reply, without_empty
from erstwhile.recall.view import View
from erstwhile.server.dashboard import pages
from erstwhile.server.dashboard.checkouts import Checkouts
from erstwhile.server.dashboard.mistakes import Mistake, explained, with_near_names
from erstwhile.server.dashboard.security import Visitor

_LARGEST = 10**9


@dataclass(frozen=True, slots=True)
class Visit:
    """Who asks for a page, in which space, at which two times, and with what."""

    visitor: Visitor
    space: str
    memory: LocalMemory  # reaches this space alone
    path: str  # below /s/SPACE
    given: MultiDict  # the query, and the fields of a form
    parts: Mapping[str, str]  # of the path, by the names that its route gives them
    checkouts: Checkouts | None = None  # only on the visitor's own machine

    @property
    def session(self) -> Session:
        return self.memory.session

    @property
    def is_owner(self) -> bool:
        return self.visitor.spaces[self.space]

    @property
    def times(self) -> dict[str, str]:
        """Return `valid_at` and `known_at`, where the sliders have set them."""
        return self.arguments("valid_at", "known_at")

    def view(self) -> AbstractContextManager[View]:
        return self.session.space().view(self.text("known_at"), code=self.session.code(self.text("valid_at")))

    def pulse(self) -> Reply:
        """Return what an open page polls. Its `beat` moves whenever any process changes what a page would show."""
        position, waiting = pulse(self.session.space())
        with self.session.space().view() as view:
            lacks_vectors = view.index.backlog(at_most=1)  # they arrive without a change to the ledger
            memories = sum(memories_waiting(view).values())
        return {"beat": f"{position}.{waiting}.{lacks_vectors}", "waiting": memories}

    def text(self, name: str) -> str:
        return str(self.given.get(name, "")).strip()

    def texts(self, name: str) -> list[str]:
        return [value.strip() for value in self.given.getlist(name) if value.strip()]

    def number(self, name: str, default: int = 0) -> int:
        text = self.text(name)
        if not text:
            return default
        if not (text.isascii() and text.isdecimal() and len(text) < 10):
            raise Refused(f"`{name}` must be a whole number from 0 to {_LARGEST - 1:,}.")
        return int(text)

    def arguments(self, *names: str) -> dict[str, str]:
        """Return those of the named arguments that were given, for a tool, which checks them."""
        return without_empty(**{name: self.text(name) for name in names})

    def mistake(self, refusal: Refused) -> Mistake:
        """Return a refusal as a mistake in the form that was sent."""
        typed = {name: self.text(name) for name in self.given}
        mistake = explained(refusal, typed)
        if not isinstance(refusal, NotFound):
            return mistake
        with self.session.space().view() as view:
            return with_near_names(view, mistake, typed)

    def url(self, path: str = "/", /, **query: Any) -> str:
        """Return the address of another page of this space, at the same two times."""
        return _address(self.space, path, self.times | query)

    def here(self, **changed: Any) -> str:
        """Return this page's address with some arguments changed. An empty one is dropped."""
        kept = {name: self.texts(name) for name in self.given}
        return _address(self.space, self.path, kept | changed)

    def in_space(self, space: str, section: str) -> str:
        """Return the address of a section's first page in another space, or of its overview if that is closed."""
        is_owner = self.visitor.spaces[space]
        pages = [route for route in _ROUTES if section and route.section == section and "{" not in route.path]
        paths = [route.path for route in pages if is_owner or not route.for_owner]
        return _address(space, min(paths, key=len, default="/"), {})

    def link(self, id: str) -> str:
        """Return the address of a record's or a passage's page."""
        return self.url(f"/records/{id}")


def _address(space: str, path: str, query: Mapping[str, Any]) -> str:
    encoded = urlencode({name: value for name, value in query.items() if value}, doseq=True)
    address = f"/s/{space}{quote(path, safe='/@')}"
    return f"{address}?{encoded}" if encoded else address


@dataclass(frozen=True, slots=True)
class Shown:
    """A page to render: its template, and the values for it."""

    template: str
    title: str
    values: dict[str, Any] = field(default_factory=dict)
    mistake: Mistake | None = None  # in its filters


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
    """A declared page or action."""

    path: str  # below /s/SPACE
    handler: Handler
    method: str
    section: str = ""  # the entry of the navigation that it belongs to
    is_timed: bool = False  # whether the two sliders move it
    for_owner: bool = False


_ROUTES: list[Route] = []


def page(path: str, *, section: str = "", timed: bool = False, for_owner: bool = False) -> Callable[[Handler], Handler]:
    """Declare a page. A page never changes the memory."""
    return lambda handler: _add(Route(path, handler, "GET", section, timed, for_owner))


def action(path: str) -> Callable[[Handler], Handler]:
    """Declare an action. Only a space's owner gets to one, and only through a form of the dashboard's own."""
    return lambda handler: _add(Route(path, handler, "POST", for_owner=True))


def _add(route: Route) -> Handler:
    _ROUTES.append(route)
    return route.handler


def every_route() -> list[Route]:
    """Import the modules in `pages`, and return the routes that they declare."""
    for module in pkgutil.iter_modules(pages.__path__):
        importlib.import_module(f"{pages.__name__}.{module.name}")
    return _ROUTES
