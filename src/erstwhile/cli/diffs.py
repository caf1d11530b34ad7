"""Lays out a proposal, or the approval of a record, for the owner to judge in a terminal."""

from erstwhile.cli.output import Styled, blocks, line, quoted, said
from erstwhile.model.proposal_diff import CHANGED, NOTHING, STALE, UNTRUSTED, Quote, Row, sections
from erstwhile.model.replies import Reply
from erstwhile.model.time.showing import minute_words

_STATES = {"proposed": ("waiting", "yellow"), "accepted": ("accepted", "green"), "rejected": ("rejected", "red")}


def badges(hit: Reply) -> list[Styled]:
    """Return a queued item's status and labels, in their colours."""
    parts: list[Styled] = [_STATES.get(hit["status"], (hit["status"], "dim"))]
    labels = list(hit.get("labels", []))
    if "stale" in hit:
        labels.append("stale")
    for label in labels:
        style = "bold red" if label in ("untrusted", "stale") else "yellow"
        parts.append((f", {label}", style))
    return parts


def show(reply: Reply) -> None:
    """Print a diff under who asked for it, when and why."""
    line((reply["kind"].capitalize(), "bold"), " ", (reply["id"], "cyan"), "  ", *badges(reply))
    _provenance(reply)
    show_entries(reply["diff"])
    if "parts" in reply:
        line()
        line(("Each of these can be decided by itself", "bold"))
        show_parts(reply)
    if reply["diff"]:
        return
    line()
    if reply["kind"] == "proposal":
        quoted("", reply["text"])
    else:
        line(NOTHING)


def show_parts(hit: Reply) -> None:
    """Print a proposal's parts, each under its id."""
    for part in hit.get("parts", []):
        line((part["id"], "cyan"), indent=2)
        quoted("asks to", part["text"])


def show_entries(diff: list[Reply]) -> None:
    """Print a diff's entries, in a section for each record."""
    for section in sections(diff):
        line()
        line((section.heading, "bold"), " ", (section.id, "cyan"))
        for row in section.rows:
            _row(row)


def _row(row: Row) -> None:
    if isinstance(row, Quote):
        blocks(row.label, row.blocks)
        return
    words = f"{row.words}: erstwhile show {row.see}" if row.see else row.words
    if row.warns:
        style = "red"
    elif row.label:
        style = "none"
    else:
        style = "dim"
    said(row.label, words, style)


def _provenance(reply: Reply) -> None:
    quoted("by", reply["by"])
    said("when", f"{minute_words(reply['at'])}, through {reply['channel']}")
    if "unverified_model" in reply:
        quoted("model", reply["unverified_model"])
        said("", "as it declared itself; unverified", "dim")
    if "reason" in reply:
        quoted("reason", reply["reason"])
    said("certainty", f"{reply['certainty']:g}" if "certainty" in reply else "unrated")
    if "untrusted" in reply.get("labels", []):
        said("untrusted", UNTRUSTED, "red")
    for words in reply.get("code", []):
        quoted("code", words)
    if "changed" in reply:
        said("changed", CHANGED, "yellow")
    if "stale" in reply:
        said("stale", STALE, "red")
        quoted("", reply["stale"])
    if "decided_at" in reply:
        said(reply["status"], minute_words(reply["decided_at"]))
        quoted("decided by", reply["decided_by"])
    if "comment" in reply:
        quoted("because", reply["comment"])
