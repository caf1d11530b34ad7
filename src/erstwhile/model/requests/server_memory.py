"""The arguments of the nine tools that `serve --tools server-memory` offers, named as the reference server has them."""

from pydantic import ConfigDict
from pydantic.alias_generators import to_camel

from erstwhile.model import limits
from erstwhile.model.requests.types import described
from erstwhile.model.requests.validation import Arguments
from erstwhile.model.requests.writes import Write
from erstwhile.model.server_memory import Edge


class GraphArguments(Arguments):
    """As the reference server does, these pass over unknown names, and take no number for a text."""

    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=False, alias_generator=to_camel)


class GraphWrite(Write, GraphArguments):
    model_config = GraphArguments.model_config


class Entity(GraphArguments):
    name: str = described("Its exact name, by which other calls refer to it")
    entity_type: str = described("What kind of thing it is, such as person or project")
    observations: list[str] = described("What is known of it, one fact to an item")


class Relation(GraphArguments):
    start: str = described("The subject's name", validation_alias="from")
    end: str = described("The object's name", validation_alias="to")
    relation_type: str = described("A verb that leads from subject to object, such as works_at")

    @property
    def edge(self) -> Edge:
        return Edge(self.start, self.end, self.relation_type)


class Addition(GraphArguments):
    entity_name: str = described("An entity that exists")
    contents: list[str] = described("The new facts, one to an item")


class Deletion(GraphArguments):
    entity_name: str = described("The entity that has them")
    observations: list[str] = described("Their exact texts")


class CreateEntities(GraphWrite):
    entities: list[Entity] = described(max_length=limits.BATCH)


class Relations(GraphWrite):
    relations: list[Relation] = described(max_length=limits.BATCH)


class AddObservations(GraphWrite):
    observations: list[Addition] = described(max_length=limits.BATCH)


class DeleteEntities(GraphWrite):
    entity_names: list[str] = described("Their exact names")


class DeleteObservations(GraphWrite):
    deletions: list[Deletion]


class ReadGraph(GraphArguments):
    is_stored = False


class SearchNodes(ReadGraph):
    query: str = described("A word or a phrase, in any case")


class OpenNodes(ReadGraph):
    names: list[str] = described("The entities' exact names")
