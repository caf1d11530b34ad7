"""The concise form of a hit, which is what a model reads.

It names what goes, so a new member is shown until it is listed here. `title` and `url` stay on the hits that have
them, since ChatGPT's connectors require both of `search` and `fetch`.
"""

import re
from typing import Any

# A message's id, or a passage's number: a program may match on it, but it tells a reader nothing.
_OPAQUE_LOCATOR = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|^passage \d+$")


def concise_hit(full: dict[str, Any]) -> dict[str, Any]:
    """Return a hit without the members that repeat another, hold the usual value, or only serve programs."""
    hit = dict(full)
    revision = hit.pop("citation").rpartition("@")[2]
    if revision.isdecimal() and revision != "1":
        hit["rev"] = int(revision)
    if hit.get("status") == "current":
        del hit["status"]
    if "why" not in hit:
        hit.pop("score", None)
    if _OPAQUE_LOCATOR.search(hit.get("locator", "")):
        del hit["locator"]
    if _is_titled_by_its_text(hit):
        hit["title"] = hit.pop("type", "") or hit["kind"]
    if hit.get("kind") in ("claim", "passage"):  # a passage has a `source`, and a claim is the usual kind
        del hit["kind"]
    return hit


def _is_titled_by_its_text(hit: dict[str, Any]) -> bool:
    """Tell whether a hit has no title of its own, but only its text or the start of that."""
    if hit.get("kind") not in ("claim", "proposal") or "title" not in hit:
        return False
    title: str = hit["title"]
    return title.endswith("…") or title.split() == hit.get("text", "").split()
