"""An export's rows, indexed. Nearly everything about a node lies on its edges."""

from collections import Counter, defaultdict

from erstwhile.files.readers.json_stream import JsonObject, object_at, objects_at, text_at
from erstwhile.files.readers.memories.values import moment
from erstwhile.model.identity import name_key, text_key
from erstwhile.model.imports import Ref
from erstwhile.model.records import REAL

WRONG = ("corrected", "superseded")

_REAL_NAMES = ("the-real", "real", "real-world", "the-real-world")
_VERDICTS = ("similarity", "assessed", "retracted_similarity", "supersession_candidate")


class Graph:
    """The nodes and edges of one export, with the worlds and rewordings that follow from them."""

    def __init__(self, sections: dict[str, list[JsonObject]]) -> None:
        self.sections = sections
        self.documents = by_id(sections["documents"])
        self.segments = by_id(sections["segments"])
        self.metacontexts = by_id(sections["metacontexts"])
        self.timelines = by_id(sections["timelines"])
        nodes = by_id([object_at(row, "node") | {"type": text_at(row, "node_type")} for row in sections["nodes"]])
        self.nodes = {id: node for id, node in nodes.items() if text_at(node, "content").strip()}
        self._edges: dict[tuple[str, str, str], list[JsonObject]] = defaultdict(list)
        self._joined: set[str] = set()
        for edge in sorted(sections["edges"], key=lambda edge: created(edge) or 0):
            if not edge.get("retired_at"):
                self._index(edge | {name: text_at(edge, name) for name in ("src_id", "dst_id", "type", "label")})
        self._judges = {id: text_at(agent, "name") for id, agent in by_id(sections["agents"]).items()}
        self._worlds = self._named_worlds()
        self._worlds_of: dict[str, list[str]] = {}
        self.points = {
            text_at(point, "id"): point for row in self.timelines.values() for point in objects_at(row, "timepoints")
        }
        self.timeline_worlds = {id: self.common_world(self.sources(id, "timelink")) for id in self.timelines}
        self.rewordings = self._rewordings()
        self._first = {new: old for old, later in self.rewordings.items() for new in later}

    def _index(self, edge: JsonObject) -> None:
        type = "published_by" if (edge["type"], edge["label"]) == ("related", "published_by") else edge["type"]
        for key in ((type, edge["src_id"], ""), (type, "", edge["dst_id"]), (type, "", "")):
            self._edges[key].append(edge)
        if type != "published_by":
            self._joined.update((edge["src_id"], edge["dst_id"]))

    def edges(self, type: str, source: str = "", target: str = "") -> list[JsonObject]:
        """Return the edges of a type: all, or only those from a source, or only those to a target."""
        return self._edges.get((type, source, target), [])

    def targets(self, id: str, *types: str) -> list[str]:
        return [edge["dst_id"] for type in types for edge in self.edges(type, id)]

    def sources(self, id: str, *types: str) -> list[str]:
        return [edge["src_id"] for type in types for edge in self.edges(type, target=id)]

    def text(self, id: str) -> str:
        return text_at(self.nodes.get(id, {}), "content").strip()

    def status(self, id: str) -> str:
        return text_at(self.nodes[id], "status").lower() or "active"

    def judge(self, row: JsonObject, key: str = "judged_by") -> str:
        """Return the name of the agent who judged a row."""
        id = text_at(object_at(row, key), "agent_id")
        return self._judges.get(id) or id

    def is_only_a_publisher(self, id: str) -> bool:
        return id not in self._joined and bool(self.edges("published_by", target=id))

    def _named_worlds(self) -> dict[str, str]:
        """Return a world for each metacontext. Two may share a name, and must not become one world."""
        worlds: dict[str, str] = {}
        taken = {REAL}
        for id, row in self.metacontexts.items():
            name = name_key(text_at(row, "content") or id)
            is_real = id == "the-real" or ("the-real" not in self.metacontexts and name in _REAL_NAMES)
            if is_real:
                worlds[id] = REAL
            elif name in taken:
                worlds[id] = name_key(f"{name} {id}")
            else:
                worlds[id] = name
            taken.add(worlds[id])
        return worlds

    def world(self, metacontext: str) -> str:
        return REAL if metacontext == "the-real" else self._worlds.get(metacontext) or name_key(metacontext)

    def worlds(self, id: str) -> list[str]:
        """Return a node's worlds. One that was corrected or merged may have lost these edges to its successor."""
        seen = {id}
        while id not in self._worlds_of:
            found = self.targets(id, "has_metacontext")
            later = [new for new in self.targets(id, "superseded_by", "merged_into") if new not in seen]
            if found or not later:
                self._worlds_of[id] = sorted({self.world(metacontext) for metacontext in found}) or [REAL]
            else:
                id = later[0]
                seen.add(id)
        self._worlds_of |= dict.fromkeys(seen, self._worlds_of[id])
        return self._worlds_of[id]

    def common_world(self, ids: list[str]) -> str:
        """Return the one world that all these nodes are in, or else the real one."""
        worlds = {world for id in ids for world in self.worlds(id)}
        return worlds.pop() if len(worlds) == 1 else REAL

    def _rewordings(self) -> dict[str, list[str]]:
        """Return the later nodes of each reworded claim, in order. Only `update` takes a node's sources away."""
        later: dict[str, str] = {}
        taken: set[str] = set()
        said = Counter(text_key(self.text(id)) for id in self.nodes)  # a repeated wording may still stand elsewhere
        for edge in self.edges("superseded_by"):
            old = edge["src_id"]
            new = edge["dst_id"]
            if old in self.nodes and new in self.nodes and old not in later and new not in taken:
                is_own_claim = self.nodes[old]["type"] != "topic" and said[text_key(self.text(old))] == 1
                if is_own_claim and self.status(old) in WRONG and not self.edges("sourced_from", old):
                    later[old] = new
                    taken.add(new)
        chains = {old: [new] for old, new in later.items() if old not in taken}
        for chain in chains.values():
            while chain[-1] in later:
                chain.append(later[chain[-1]])
        return chains

    def first(self, id: str) -> str:
        """Return the node that a chain of rewordings began with. The whole chain is one record, known by this one."""
        return self._first.get(id, id)

    def latest(self, id: str) -> str:
        """Return the node that a chain of rewordings ends with."""
        return self.rewordings.get(self.first(id), [id])[-1]

    def key(self, id: str, world: str) -> str:
        """Return the key of a node's record in one world."""
        return f"{self.first(id)} in {world}"

    def refs(self, ids: list[str], world: str) -> list[Ref]:
        """Return references to those of the nodes that are in the world."""
        known = (id for id in ids if id in self.nodes and world in self.worlds(self.latest(id)))
        return list(dict.fromkeys(Ref(self.key(id, world)) for id in known))

    def left_out(self) -> dict[str, int]:
        """Return how much of the export is not imported, by reason."""
        verdicts = sum(len(self.edges(type)) for type in _VERDICTS) + len(self.sections["relation_verdicts"])
        return {
            "nodes without an id or text": len(self.sections["nodes"]) - len(self.nodes),
            "retired edges": sum(bool(edge.get("retired_at")) for edge in self.sections["edges"]),
            "verdicts on look-alikes": verdicts,
            "rows of the decision journal": len(self.sections["decisions"]),
        }


def created(row: JsonObject) -> int | None:
    return moment(row.get("created_at"))


def by_id(rows: list[JsonObject]) -> dict[str, JsonObject]:
    """Return the rows by their ids, oldest first."""
    return {id: row for row in sorted(rows, key=lambda row: created(row) or 0) if (id := text_at(row, "id"))}
