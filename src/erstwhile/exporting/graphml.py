"""The graph as GraphML, for Gephi. It is written here because networkx would hold all of it in memory first."""

import re
from collections import Counter
from collections.abc import Iterator
from xml.sax.saxutils import escape

from erstwhile.exporting import graph
from erstwhile.recall.view import View

# XML 1.0 has no way to write these, not even as references.
_UNWRITABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def written(view: View, counts: Counter[str]) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    for part in ("node", "edge"):
        for name in graph.PROPERTIES:
            kind = "double" if name in graph.NUMBERS else "string"
            yield f'<key id="{part}_{name}" for="{part}" attr.name="{name}" attr.type="{kind}"/>\n'
    yield '<graph edgedefault="directed">\n'
    for node in graph.nodes(view):
        counts["node"] += 1
        yield f'<node id="{node.id}">{_data("node", node.properties)}</node>\n'
    for edge in graph.edges(view):
        counts["edge"] += 1
        ends = f'source="{edge.source}" target="{edge.target}"'
        yield f'<edge id="{edge.id}" {ends}>{_data("edge", edge.properties)}</edge>\n'
    yield "</graph>\n</graphml>\n"


def _data(part: str, properties: graph.Properties) -> str:
    return "".join(f'<data key="{part}_{name}">{_text(value)}</data>' for name, value in properties.items())


def _text(value: str | float | list[str]) -> str:
    text = ", ".join(value) if isinstance(value, list) else str(value)
    return escape(_UNWRITABLE.sub("\ufffd", text), {"\r": "&#13;", "\n": "&#10;"})
