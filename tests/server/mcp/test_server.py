"""What a client sees: the tools, their replies and their refusals."""

import json
import re
from contextlib import ExitStack
from functools import cache

import pytest

from erstwhile.model import limits
from tests.driving import agent, texts
from tests.engines import empty_database
from tests.server.mcp.wire import Wire

pytestmark = pytest.mark.slow_on_postgres


@pytest.fixture(scope="module")
def servers(tmp_path_factory, pooled):
    """One for each engine, started when a test first asks for it."""
    with ExitStack() as running:

        @cache
        def on(engine):
            folder = tmp_path_factory.mktemp("shared")
            url = pooled(running.enter_context(empty_database())) if engine == "postgres" else ""
            env = {"ERSTWHILE_HOME": folder / "home", "ERSTWHILE_ACTOR": "", "ERSTWHILE_DATABASE_URL": url}
            wire = running.enter_context(Wire(env=env, cwd=folder))
            running.callback(wire.finish)
            return wire

        yield on


@pytest.fixture
def server(servers, engine):
    return servers(engine)


@pytest.fixture
def tools(server):
    return server.reply(server.request("tools/list", {}))["result"]["tools"]


def parts(schema):
    yield schema
    for part in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
        yield from parts(part)


def changes(server):
    return server.call("status")["counts"]["change"]


def test_the_tools_are_few_and_cheap_to_list(tools):
    assert 0 < len(tools) <= 12
    assert len(json.dumps(tools, separators=(",", ":"))) <= 16_000


def test_schemas_hold_nothing_that_breaks_a_client(tools):
    for tool in tools:
        for schema in filter(None, [tool["inputSchema"], tool.get("outputSchema")]):
            assert schema["type"] == "object"
            for part in parts(schema):
                assert not part.keys() & {"$ref", "$defs", "anyOf", "oneOf", "allOf", "nullable"}, tool["name"]
                assert part["type"] in ("object", "array", "string", "integer", "number", "boolean")
                assert None not in [*part.values(), *part.get("enum", [])]
                assert ("items" in part) == (part["type"] == "array")
                assert set(part.get("required", [])) <= part.get("properties", {}).keys()


def test_no_client_has_to_cut_a_name_a_description_or_the_instructions(server, tools):
    assert 0 < len(server.reply(server.hello)["result"]["instructions"].encode()) < 2_000
    for tool in tools:
        assert re.fullmatch(r"[a-z_]{1,40}", tool["name"])
        assert 0 < len(tool["description"].encode()) < 2_000


def test_annotations_tell_reads_from_writes(tools):
    hints = {tool["name"]: tool["annotations"] for tool in tools}

    assert hints["search"]["readOnlyHint"] and not hints["remember"]["readOnlyHint"]
    for hint in hints.values():
        assert "openWorldHint" in hint
        assert hint["readOnlyHint"] or "destructiveHint" in hint


@pytest.mark.slow
@pytest.mark.anyio
async def test_one_agent_stores_and_a_later_one_finds_by_meaning_on_either_protocol():
    async with agent(name="old-client", mode="legacy") as earlier:
        assert earlier.client.protocol_version < "2026"
        said = [{"text": "Mara is allergic to peanuts."}, {"text": "Deploys happen on Tuesdays."}]
        stored = await earlier.call("remember", memories=said)

    async with agent(name="new-client") as later:
        assert later.client.protocol_version >= "2026"
        while (await later.call("status"))["model"]["state"] != "ready":
            await later.call("search", query="anything")
        hit = (await later.call("search", query="which food makes her ill?"))["results"][0]

        assert (hit["id"], hit["by"]) == (stored["memories"][0]["id"], "old-client")
        assert (await later.call("fetch", id=hit["id"]))["text"] == "Mara is allergic to peanuts."
        assert (await later.call("status"))["actor"] == "new-client"
        assert "Give `id`" in await later.refusal("fetch")


def test_every_tool_refuses_an_unknown_argument_by_name(server, tools):
    for tool in tools:
        for name in ("colour", "self"):
            assert f"Unknown argument `{name}`" in server.refusal(tool["name"], **{name: "red"})


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("remember", {"memories": [{"text": "Sound."}, {"text": "Unsound.", "colour": "red"}]}),
        ("remember", {"memories": [{"text": "Unsound.", "evidence": [{"path": "a.py", "colour": "red"}]}]}),
        ("remember", {"memories": [{"text": "Sound."}], "colour": "red"}),
        ("ingest", {"messages": [{"text": "Hello", "colour": "red"}]}),
        ("revise", {"revisions": [{"id": "abc", "action": "retract", "colour": "red"}]}),
    ],
)
@pytest.mark.slow_on_postgres
def test_an_unknown_argument_anywhere_refuses_the_whole_write(server, tool, arguments):
    before = changes(server)

    assert "colour`" in server.refusal(tool, **arguments)
    assert changes(server) == before


@pytest.mark.slow
@pytest.mark.slow_on_postgres
def test_every_argument_of_the_wrong_shape_gets_an_explanation(server, tools):
    for tool in tools:
        for name in tool["inputSchema"]["properties"]:
            for value in (None, 7, [[]], [None], {"a": []}, "["):
                result = server.reply(server.send(tool["name"], **{name: value}))["result"]
                assert "Erstwhile failed" not in result["content"][0]["text"], (tool["name"], name, value)


def test_an_action_sent_as_a_list_gets_an_explanation(server):
    assert "action" in server.refusal("revise", revisions=[{"id": "abc", "action": ["undo"]}])


@pytest.mark.slow_on_postgres
def test_an_unknown_tool_is_answered_with_the_known_ones(server):
    assert "search" in server.refusal("recollect")


def test_lists_and_objects_may_arrive_as_json_strings_while_text_is_left_alone(server):
    item = {"text": '["left", "alone"]', "tags": '["ops","db"]', "fields": '{"a":1}'}
    (stored,) = server.call("remember", memories=json.dumps([item]))["memories"]

    whole = server.call("fetch", id=stored["id"])
    whole |= whole.get("metadata", {})
    assert (whole["text"], sorted(whole["tags"]), whole["fields"]) == (item["text"], ["db", "ops"], {"a": 1})
    assert texts(server.call("search", tags='["ops"]')) == [item["text"]]


def test_twenty_pipelined_calls_apply_in_the_order_sent(server):
    id = server.remember("The counter is at its start.", tags=["counter"])["id"]

    sent = []
    for number in range(10):
        correction = {"id": id, "action": "correct", "text": f"The counter is at {number}."}
        sent.append((server.send("revise", revisions=[correction]), server.send("search", tags=["counter"])))

    for number, (write, read) in enumerate(sent):
        assert server.result(write)["change"]
        assert texts(server.result(read)) == [f"The counter is at {number}."]


@pytest.mark.slow
@pytest.mark.parametrize("depth", [limits.NESTING + 1, 190, 300, 5_000, 200_000])
@pytest.mark.slow_on_postgres
def test_deep_nesting_is_answered(server, depth):
    nest = '{"a":' * depth + "1" + "}" * depth
    call = '{"name":"remember","arguments":{"memories":[{"text":"Deep.","fields":%s}]}}'
    before = changes(server)

    reply = server.reply(server.request("tools/call", (call % nest).encode()))
    assert "error" in reply or reply["result"]["isError"]
    assert "nested" in server.refusal("remember", memories=[{"text": "Deep.", "fields": nest}])
    assert changes(server) == before


@pytest.mark.parametrize(
    ("tool", "arguments", "limit"),
    [
        ("ingest", lambda: {"text": "x" * (limits.CALL_CHARS + 1)}, limits.CALL_CHARS),
        ("search", lambda: {"query": "x" * 1_000_000}, limits.SENTENCE_CHARS),
        ("fetch", lambda: {"id": "x" * 1_000_000}, limits.NAME_CHARS),
        ("remember", lambda: {"memories": [{"text": "x"}] * 100_000}, limits.BATCH),
    ],
)
@pytest.mark.slow_on_postgres
def test_oversized_input_is_refused_briefly_with_the_limit(server, tool, arguments, limit):
    error = server.refusal(tool, **arguments())

    assert str(limit) in error.replace(",", "") and len(error) < 1_000
    assert server.call("status")


@pytest.mark.parametrize("text", [rb'"\ud800"', rb'"\u0000"', b"9" * 10_000, b"NaN"], ids=lambda text: repr(text[:8]))
def test_what_is_not_text_is_refused(server, text):
    call = b'{"name":"remember","arguments":{"memories":[{"text":%s}]}}' % text
    reply = server.reply(server.request("tools/call", call))

    assert "error" in reply or reply["result"]["isError"]


def test_an_unreadable_request_is_answered_under_its_own_id_wherever_that_stands(server):
    decoys = rb'"id":"inner","text":"}} \"id\":\"quoted\"","deep":' + b"[" * 5_000 + b"]" * 5_000
    server.write(b'{"method":"tools/call","params":{%s},"jsonrpc":"2.0","id": "outer"}' % decoys)

    assert "nested" in server.reply("outer")["error"]["message"]


def test_the_server_outlives_lines_that_are_not_requests(server):
    for line in (
        b"",
        b"hello",
        b'{"id":007}',
        b"\xff\xfe",
        b"[]",
        b'{"jsonrpc":"2.0"',
        b"[" * 100_000,
        rb'"\"' + rb"\"" * 500_000,
    ):
        server.write(line)

    assert server.call("status")
