"""The public surface as a set of facts, one to a line.

`surface.txt` holds those that are promised: what a released manual shows.
"""

import inspect
import re
from pathlib import Path
from unittest import mock

import typer
from starlette.routing import Route

import erstwhile
from erstwhile.app.reflect import checks  # noqa: F401 - registers them
from erstwhile.app.reflect.findings import CHECKS
from erstwhile.app.tools import MCP_TOOLS
from erstwhile.cli.app import app
from erstwhile.clients import guidance
from erstwhile.server.http.app import prepared
from erstwhile.server.mcp import resources
from erstwhile.server.mcp.tools import describe
from erstwhile.system.settings import Settings, load_settings
from tests.driving import run_json

PROMISED = Path(__file__).with_name("surface.txt")

# The dashboard's other pages may move, and /relay has a version of its own.
_PRIVATE_ROUTES = ("/s/", "/{rest", "/hello", "/call", "/opening", "/prompt", "/deliver")
_RECORD_PAGE = "/s/{space}/records/{id}"
# The words of a fact that name nothing.
_GRAMMAR = """
    tool command python setting route check view vocabulary prompt resource replies requires takes has is a list kind of
    may be defaults to only reads writes argument as repeatable VALUE string integer number boolean object array
    GET HEAD POST OPTIONS DELETE ANY __init__ __enter__ __exit__ Exception
"""


def shown_in(pages, facts):
    """The facts all of whose names stand in these pages of a manual, as code or in a heading."""
    code = " ".join(found for page in pages for found in re.findall(r"(?sm)^```.*?^```|`[^`]+`|^#[^\n]*", page))
    known = {*_names_in(code), *_GRAMMAR.split()}
    return {fact for fact in facts if known.issuperset(_names_in(re.sub(r"\{.*?\}", "", fact)))}


def _names_in(text):
    return re.findall(r"-{0,2}[A-Za-z_][\w-]*", text)


def promised():
    return set(PROMISED.read_text(encoding="utf-8").splitlines())


def today(story):
    """The story must have been told in the present home."""
    replies = (fact for name, reply in story.replies for fact in _shape(f"{name} replies ", reply))
    return {*_tools(), *_commands(), *_python(), *_settings(), *_routes(), *_names(), *replies}


def gone(before, after):
    """The facts that callers would miss. Nobody misses a requirement."""
    return sorted(fact for fact in before - after if " requires " not in fact)


def new_demands(before, after):
    """A fact `THING requires WHAT` breaks callers if the thing was there without it."""
    demands = (fact for fact in after - before if " requires " in fact)
    return sorted(fact for fact in demands if fact.partition(" requires ")[0] in before)


def _tools():
    for name, spec in MCP_TOOLS.items():
        yield f"tool {name}"
        yield f"tool {name} {'writes' if spec.writes else 'only reads'}"
        yield from _members(f"tool {name}", describe(name).input_schema, {})
        for argument, field in spec.arguments.model_fields.items():
            if not field.is_required() and field.default_factory is None and field.default:
                yield f"tool {name} {argument} defaults to {field.default}"
    yield from (f"prompt {name}" for name in guidance.skills())
    yield from (f"resource {one.uri}" for one in resources.listed().resources)
    yield from (f"resource {one.uri_template}" for one in resources.templates().resource_templates)


def _members(owner, schema, definitions):
    yield from (f"{owner} requires {name}" for name in schema.get("required", ()))
    for name, member in schema.get("properties", {}).items():
        value = member.get("anyOf", [member])[0]
        value, is_list = value.get("items", value), "items" in value
        value = definitions[value["$ref"].rpartition("/")[2]] if "$ref" in value else value
        yield f"{owner} {name}"
        yield f"{owner} {name} is {'a list of ' * is_list}{value['type']}"
        yield from (f"{owner} {name} may be {choice}" for choice in value.get("enum", ()))
        yield from _members(f"{owner} {name}", value, definitions)


def _settings():
    schema = Settings.model_json_schema()
    del schema["properties"]["home"], schema["required"]
    return _members("setting", schema, schema["$defs"])


def _commands(command=None, name="command"):
    command = command or typer.main.get_command(app)
    yield name
    place = 0
    for one in command.params:
        if one.param_type_name == "argument":
            what = f"argument {(place := place + 1)}"
            yield f"{name} {what}{', repeatable' * (one.nargs != 1)}"
        else:
            what, kind = one.opts[0], "" if one.is_flag else " VALUE" + ", repeatable" * one.multiple
            yield from (f"{name} {flag}{kind}" for flag in (*one.opts, *one.secondary_opts))
        if one.required:
            yield f"{name} requires {what}"
    for word, inner in getattr(command, "commands", {}).items():
        yield from _commands(inner, f"{name} {word}")


def _python():
    for name in erstwhile.__all__:
        yield f"python {name}"
        if isinstance(found := getattr(erstwhile, name), type) and issubclass(found, Exception):
            yield from (f"python {name} is a kind of {base.__name__}" for base in found.__mro__[1:-2])
    for method, function in inspect.getmembers(erstwhile.Memory, inspect.isfunction):
        if not method.startswith("_") or method in ("__init__", "__enter__", "__exit__"):
            yield (name := f"python Memory.{method}")
            for place, one in enumerate(inspect.signature(function).parameters.values()):
                if place and one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY):
                    yield f"{name} takes {one.name}{f' as argument {place}' * (one.kind != one.KEYWORD_ONLY)}"
                    yield from [f"{name} requires {one.name}"] * (one.default is one.empty)


def _routes():
    made, make = [], Route.__init__

    def noting(route, *given, **options):
        make(route, *given, **options)
        made.append(route)

    with mock.patch.object(Route, "__init__", noting), prepared(load_settings(http={"port": 0})):
        public = [route for route in made if route.path == _RECORD_PAGE or not route.path.startswith(_PRIVATE_ROUTES)]
    return [f"route {method} {route.path}" for route in public for method in route.methods or ["ANY"]]


def _names():
    for check in CHECKS.values():
        yield f"check {check.name}"
        yield from (f"check {check.name} takes {verdict}" for verdict in check.remedies)
    for view, columns in run_json("sql")["views"].items():
        yield from (f"view {view} has {column}" for column in columns)
    with erstwhile.Memory() as memory:
        for name in ("core", "lessons", "intent"):
            declared = memory.status(vocabulary=name)["vocabulary"]
            yield from (
                f"vocabulary {name} has {one}" for part in ("types", "relations") for one in declared.get(part, ())
            )


def _shape(path, value):
    """Members whose names are the story's own, or that come and go with the machine, are left out."""
    if isinstance(value, list):
        for item in value:
            yield from _shape(f"{path}[]", item)
    elif isinstance(value, dict):
        for name, member in value.items():
            if name not in ("warning", "suggestion", "next", "hint", "similar", "newer", "repositories"):
                yield (inner := f"{path}{'.' * (not path.endswith(' '))}{name}")
                yield from () if name in ("fields", "why", "pins", "counts", "described") else _shape(inner, member)
