"""The graph as Cypher, for Neo4j: one statement on each line, and running them again adds nothing."""

import re
from collections import Counter
from collections.abc import Iterator

from erstwhile.exporting import graph
from erstwhile.recall.view import View

_ESCAPES = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_TO_ESCAPE = re.compile("[\\\\'\x00-\x1f\x7f-\x9f\u2028\u2029]")
# Cypher reads \u0060 as a backtick even inside a name, so a name gets neither. A property keeps the spelling.
_UNFIT_FOR_A_NAME = re.compile("[`\\\\\x00-\x1f\x7f-\x9f\u2028\u2029]")


def written(view: View, counts: Counter[str]) -> Iterator[str]:
    yield "CREATE CONSTRAINT erstwhile_id IF NOT EXISTS FOR (n:Erstwhile) REQUIRE n.id IS UNIQUE;\n"
    for node in graph.nodes(view):
        counts["node"] += 1
        kinds = dict.fromkeys(_label(str(node.properties.get(name, ""))) for name in ("kind", "type"))
        labels = "".join(f":{_name(label)}" for label in kinds if label)
        yield f"MERGE {_node('n', node.id)} SET n = {_map(node.id, node.properties)}, n{labels};\n"
    for edge in graph.edges(view):
        counts["edge"] += 1
        relation = f"[r:{_name(str(edge.properties['relation']).upper())} {{id: {_literal(edge.id)}}}]"
        ends = f"MATCH {_node('a', edge.source)} MATCH {_node('b', edge.target)}"
        yield f"{ends} MERGE (a)-{relation}->(b) SET r = {_map(edge.id, edge.properties)};\n"


def _node(variable: str, id: str) -> str:
    return f"({variable}:Erstwhile {{id: {_literal(id)}}})"


def _label(name: str) -> str:
    return "".join(word.capitalize() for word in name.split("_"))


def _name(name: str) -> str:
    return f"`{_UNFIT_FOR_A_NAME.sub('_', name)}`"


def _map(id: str, properties: graph.Properties) -> str:
    return "{" + ", ".join(f"{name}: {_literal(value)}" for name, value in {"id": id, **properties}.items()) + "}"


def _literal(value: str | float | list[str]) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, str):
        return "'" + _TO_ESCAPE.sub(lambda match: _ESCAPES.get(match[0], f"\\u{ord(match[0]):04X}"), value) + "'"
    return repr(value)
