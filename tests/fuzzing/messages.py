"""Targets that take what another program wrote: exports, configuration, events, requests and a model's answers."""

import hashlib
import json
from collections import Counter
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from erstwhile import Memory
from erstwhile.app.dream.jobs import Unusable
from erstwhile.app.dream.llm import claims, prompts
from erstwhile.app.dream.llm.grounding import Ungrounded
from erstwhile.app.reflect.unread import Batch
from erstwhile.clients.hooks.agents import CLAUDE_CODE
from erstwhile.clients.hooks.event import Event
from erstwhile.clients.relay import messages
from erstwhile.clients.setup import hook_entries, known
from erstwhile.clients.setup.config_files import Document
from erstwhile.clients.setup.known import Client
from erstwhile.clients.setup.launch import Launch
from erstwhile.files.export import jsonl
from erstwhile.files.export.restore import restore
from erstwhile.model.errors import Refused
from erstwhile.model.records import Passage, Record
from erstwhile.model.requests.validation import validate_request
from erstwhile.model.requests.writes import Remember
from erstwhile.model.time.dates import iso
from erstwhile.model.vocabulary import Vocabulary, parse_vocabulary
from erstwhile.server.http import relay
from erstwhile.server.mcp.lines import refusal
from erstwhile.system.settings import Settings, load_settings, read_toml
from erstwhile.writing.spaces import open_space
from tests.fuzzing import samples
from tests.fuzzing.files import written
from tests.fuzzing.mutating import ODD_VALUES
from tests.fuzzing.targets import target, text_of

_EXPORT = (Path(__file__).parents[1] / "exporting" / "version1.jsonl").read_bytes()


def _sealed(data):
    """With the closing line that it needs, or no changed line would get past the checksum."""
    header, *rows = [line for line in data.split(b"\n") if line and not line.startswith(b'{"end"')] or [b""]
    counts = Counter(row[2:].partition(b'"')[0].decode(errors="replace") for row in rows)
    body = b"".join(line + b"\n" for line in (header, *rows))
    return body + json.dumps({"end": {"counts": counts, "sha256": hashlib.sha256(body).hexdigest()}}).encode()


@target([_EXPORT], quick=60)
def export_lines(data):
    with written({"a": _sealed(data)}) as folder:
        for _, item in jsonl.read(folder / "a"):
            assert jsonl.decode(json.loads(json.dumps(jsonl.encode(item)))) == item


@target([_EXPORT], quick=8)
def restores(data):
    """An export is refused, or it gives a space in which every record can be read."""
    with written({"a": _sealed(data)}) as home:
        space = open_space(Settings(home=home), "default")
        try:
            restore(space, home / "a")
        finally:
            space.database.close()
        ids = {item.row.id for _, item in jsonl.read(home / "a") if isinstance(item.row, Record)}
        with Memory(home=home) as memory:
            for id in ids:
                with suppress(Refused):
                    memory.fetch(id)
            memory.search(), memory.timeline(), memory.log(), memory.status()


_VOCABULARY = """name = "boats"
[types.boat]
kind = "entity"
half_life = 30
fields.hull = { values = ["oak", "steel"], synonyms = { wood = "oak" }, default = "oak", global = ["oak"] }
fields.length = { holds = "number", minimum = 1, maximum = 99.5, default = 2 }
fields.built = { holds = "date", default = 2020-01-01 }
[types.lesson.fields.note]
default = [1]
[relations.moored_at]
subject = ["boat"]
one_at_a_time = true
"""
_BUILT_IN = parse_vocabulary(read_toml(Path(str(files("erstwhile.model") / "vocabularies" / "lessons.toml"))))


@target([_VOCABULARY], quick=100)
def vocabularies(data):
    with written({"a": data}) as folder:
        parsed = parse_vocabulary(read_toml(folder / "a"))
    stated = json.loads(json.dumps(parsed.stated(), allow_nan=False))
    assert type(parsed).model_validate(stated).stated() == stated  # as it is stored, and read again
    for declared in list(Vocabulary([_BUILT_IN, parsed]).types.values())[-3:]:
        for field in list(declared.fields.values())[:4]:
            for value in ODD_VALUES:
                field.wanted_instead_of(value)


_HOOKS = '"hooks": {"Stop": [{"hooks": [{"command": "erstwhile hook stop"}]}]}'
_LAUNCH = Launch("python", {"ERSTWHILE_HOME": "C:\\é"})


@target(['// a\n{\n\t"servers": {"a": {"b": [1, "/*",],}, /* c */},\r\n' + _HOOKS + "\n}", f"{{{_HOOKS}}}"], quick=100)
def client_json(data):
    document = _registered("a.json", data)
    before = _others(document.table([]), "hooks")
    hook_entries.add_hooks(document, CLAUDE_CODE, _LAUNCH)
    hook_entries.remove_hooks(document, CLAUDE_CODE)
    assert _others(document.table([]), "hooks") == before


@target(
    ['# a\nb = """\n[c]\n"""\n[servers.a]\nd.e = { f = 1.5 } # g\n\n[[h]]\n[servers.erstwhile]\ncommand = "x"\n'], 60
)
def client_toml(data):
    _registered("a.toml", data)


def _registered(name, data):
    """The server's entry comes and goes, and the rest keeps its meaning."""
    document, client = Document(Path(name), data), Client("", "", Path(), Path(name), "servers")
    before = _others(document.table([]))
    known.register(document, client, _LAUNCH)
    document = Document(Path(name), document.content)
    assert document.get(["servers", "erstwhile", "command"]) == "python" and _others(document.get([])) == before
    known.unregister(document, client)
    assert document.get(["servers", "erstwhile"]) is None and _others(document.get([])) == before
    return document


def _others(values, *without):
    theirs = {key: value for key, value in values.items() if key not in ("servers", *without)}
    others = values.get("servers")
    return repr(theirs), repr({k: v for k, v in others.items() if k != "erstwhile"} if isinstance(others, dict) else {})


_ROUTED = Settings(home=Path("/home"), routes=[{"folder": "/a/*", "space": "ignore"}, {"project": "b*", "space": "c"}])


@target([samples.lines({"session_id": "s", "transcript_path": "/a/s.jsonl", "cwd": "/a/b", "prompt": "Row"})], 100)
def hook_events(data):
    with suppress(json.JSONDecodeError, RecursionError):
        if isinstance(given := json.loads(text_of(data), parse_int=str), dict):
            event = Event.of(load_settings(), given)
            assert event.space(_ROUTED) == "default"
            assert b"\0" not in event.project.encode()


@target(['{"jsonrpc":"2.0","method":"a","params":{"id":1,"b":["\\"}"]},"id":"c"}', '{"id": -12, "a": [[{'])
def stdio_lines(data):
    if reply := refusal(data.decode(errors="replace")):
        assert json.loads(reply.model_dump_json())["id"] == reply.id


_PARCEL = {"space": "a", "project": "b", "origin": "c", "type": "book", "title": "d", "at": 1, "publisher": "e"}
_PARCEL |= {"tags": ["f"], "fields": {"g": 1}, "redacted": 0}
_PARCEL |= {"parts": [{"text": "h", "locator": "", "speaker": "", "at": None, "origin": ""}]}
_TIE = dict.fromkeys(("made", "session", "turn", "branch", "commit"), "a")
_RELAYED = samples.lines(
    {"batch": "a1bcdefghjkm", "parcels": [_PARCEL], "ties": [_TIE]},
    {"tool": "search", "arguments": {"query": "a"}, "spaces": {"b": "direct"}, "project": "c", "channel": "mcp"},
    {"space": "a", "project": "b", "session": "c", "prompt": "d", "told": '["e"]'},
)


@target(_RELAYED.splitlines(), quick=150)
def relay_messages(data):
    for shape in (messages.ToolCall, messages.Prompt, messages.Delivery):
        try:
            message = relay._message(shape, data)
            for given in getattr(message, "parcels", ()):
                material = validate_request(messages.Parcel, given).source_text()
                iso(material.at or 0), repr(material).encode()
        except Refused as error:
            str(error).encode()  # as the reply will


_SAID = "Ana moved to Faro in March 2024, and has 2 boats since last week. See https://example.org/a."
_PASSAGE = Passage(id="p", record="r", ordinal=0, text=_SAID, speaker="user", at=20_000 * 86_400 * 10**6)
_CLAIM = {"action": "claim", "text": "Ana moved to Faro.", "type": "event", "passage": "p", "quote": _SAID[:31]}
_TRIPLE = {"subject": "Ana", "relation": "lives_in", "object": "Faro", "valid_from": "2024", "valid_until": "last week"}


@target(["<think>{</think>```json\n" + samples.lines({"items": [_CLAIM, _CLAIM | _TRIPLE]}) + "```"], quick=150)
def dream_answers(data):
    """What is taken from an answer is something that `remember` can be asked."""
    batch = Batch(Record(kind="source", type="conversation"), [_PASSAGE], "", True)
    with suppress(Unusable):
        for given in prompts._items(data.decode(errors="replace")):
            with suppress(Ungrounded):
                item = prompts._checked(prompts._parsed(given, {"claim": claims._Claim}))
                validate_request(Remember, claims._grounded(batch, {"p": _PASSAGE}, item).arguments)
