"""A proposal, or the approval of a record, laid out for the owner to judge."""

from erstwhile.cli.output import Styled, blocks, line, quoted, said
from erstwhile.model.proposal_diff import CHANGED, NOTHING, STALE, UNTRUSTED, Quote, Row, moment, sections
from erstwhile.model.replies import Reply

_STATES = {"proposed": ("waiting", "yellow"), "accepted": ("accepted", "green"), "rejected": ("rejected", "red")}


def badges(hit: Reply) -> list[Styled]:
    word, style = _STATES.get(hit["status"], (hit["status"], "dim"))
    labels = [*hit.get("labels", []), *["stale"] * ("stale" in hit)]
    loud = ("untrusted", "stale")
    return [(word, style), *((f", {label}", "bold red" if label in loud else "yellow") for label in labels)]


def show(reply: Reply) -> None:
    line((reply["kind"].capitalize(), "bold"), " ", (reply["id"], "cyan"), "  ", *badges(reply))
    _provenance(reply)
    show_entries(reply["diff"])
    if not reply["diff"]:
        line()
        line(NOTHING)


def show_entries(diff: list[Reply]) -> None:
    for section in sections(diff):
        line()
        line((section.heading, "bold"), " ", (section.id, "cyan"))
        for row in section.rows:
            _row(row)


def _row(row: Row) -> None:
    if isinstance(row, Quote):
        blocks(row.label, row.blocks)
    else:
        words = row.words + f": erstwhile show {row.see}" * bool(row.see)
        said(row.label, words, "red" if row.warns else "none" if row.label else "dim")


def _provenance(reply: Reply) -> None:
    quoted("by", reply["by"])
    said("when", f"{moment(reply['at'])}, through {reply['channel']}")
    if "unverified_model" in reply:
        quoted("model", reply["unverified_model"])
        said("", "as it declared itself; unverified", "dim")
    if "reason" in reply:
        quoted("reason", reply["reason"])
    said("certainty", f"{reply['certainty']:g}" if "certainty" in reply else "unrated")
    if "untrusted" in reply.get("labels", []):
        said("untrusted", UNTRUSTED, "red")
    if "changed" in reply:
        said("changed", CHANGED, "yellow")
    if "stale" in reply:
        said("stale", STALE, "red")
        quoted("", reply["stale"])
    if "decided_at" in reply:
        said(reply["status"], moment(reply["decided_at"]))
        quoted("decided by", reply["decided_by"])
    if "comment" in reply:
        quoted("because", reply["comment"])
