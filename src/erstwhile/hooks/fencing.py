"""Sets remembered text apart from the conversation that it is added to."""

from erstwhile.model.replies import REFERENCE, Reply, compact

# The transcript reader leaves out whatever stands in a tag that ends in `-hook`.
_TAG = "erstwhile-hook"


def fenced(lead: str, items: list[Reply]) -> str:
    """Each item is a line of JSON, in which no tag can close."""
    lines = (compact(item).replace("</", "<\\/") for item in items)
    return "\n".join([f"<{_TAG}>", f"{lead} {REFERENCE}" if items else lead, *lines, f"</{_TAG}>"])


def failed_lately(*, capture: bool, dream: bool = False) -> str:
    failing = ["capture of conversations"] * capture + ["`dream`"] * dream
    return f"Erstwhile's {' and '.join(failing)} failed lately. `erstwhile doctor` checks the set-up." * bool(failing)
