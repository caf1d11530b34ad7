"""How a page, or an action that a form posts to, is declared."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from starlette.responses import Response

from erstwhile.web import pages
from erstwhile.web.visit import Visit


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
