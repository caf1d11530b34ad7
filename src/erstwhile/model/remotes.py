"""The project name that a git remote gives, and when two such names are one repository."""

import re

_URL = re.compile(r"[a-z+]+://(?:[^/]*@)?(\[[\da-f:]+\]|[^/:]+)(?::\d*)?/([^?#]+)", re.I)
_SSH_SHORTHAND = re.compile(r"(?![a-z+]+://)(?:[^/]*@)?([^/:\\]{2,}):(.+)", re.I)  # one letter would be a drive
_HOSTED_NAME = re.compile(r"[^/\\\s]+/.+")
# People name an SSH alias after its host, as in `github.com-work`.
_ALIAS_ENDING = re.compile(r"(\.(?:com|org|net|io|dev|test))[-_][^.]+$")
_SERVICE_PREFIX = re.compile(r"^(?:www|ssh|altssh)\.(?=.+\.)")


def hosted_name(url: str) -> str:
    """Return `host/owner/repository` for a remote's URL, or "" if it names no host."""
    match = _URL.match(url) or _SSH_SHORTHAND.match(url)
    if not match:
        return ""
    host, path = match.groups()
    return f"{host.lower()}/{path.strip('/').removesuffix('.git')}"


def is_hosted(name: str) -> bool:
    """Tell whether a project's name has the form that `hosted_name` gives."""
    return bool(_HOSTED_NAME.fullmatch(name)) and name[1] != ":"


def remote_key(name: str) -> str:
    """Return what all spellings of one hosted repository share. Any other name is its own key."""
    if not is_hosted(name):
        return name
    host, _, path = name.casefold().removesuffix(".git").partition("/")
    host = _SERVICE_PREFIX.sub("", _ALIAS_ENDING.sub(r"\1", host))
    if host == "dev.azure.com":  # its SSH and HTTPS paths differ
        path = path.removeprefix("v3/").replace("/_git/", "/")
    return f"{host}/{path}"
