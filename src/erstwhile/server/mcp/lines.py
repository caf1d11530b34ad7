"""Reads a client's lines, and answers those that can't be read.

The SDK loses the ids of such requests, so their caller would wait for ever.
"""

import json
import re
from typing import TextIO

import mcp_types as types
from pydantic_core import from_json

from erstwhile.model import limits
from erstwhile.model.requests.validation import TOO_MANY_VALUES, has_too_many_values

# The closing quote is optional so that an unfinished string is scanned once, not again from each quote inside it.
_TOKENS = re.compile(
    r"""
    "id" \s*:\s* (?P<id> -?(?:0|[1-9]\d{0,19})(?=\s*[,}]) | "[^"\\\x00-\x1f]{0,200}" )
    | " (?: [^"\\]++ | \\. )*+ "?
    | (?P<opening> [\[{]+ )
    | (?P<closing> [\]}]+ )
    """,
    re.VERBOSE | re.ASCII,
)
_LAST_ID = re.compile(
    r'"id"\s*:\s*(-?(?:0|[1-9]\d{0,19})|"[^"\\\x00-\x1f]{0,200}")\s*(?:,\s*"jsonrpc"\s*:\s*"2.0"\s*)?}\s*$', re.ASCII
)

LINE_CHARS = 7 * limits.CALL_CHARS  # room for a whole call in which each character is escaped
_END_CHARS = 1_000
_SKIPPED_AT_ONCE = 2**20


def read_line(stream: TextIO) -> str | types.JSONRPCError:
    """Return the next line, or the reply to one that is too long or is not JSON. At the end, return ""."""
    line = stream.readline(LINE_CHARS + 1)
    if len(line) > LINE_CHARS and not line.endswith("\n"):
        start = line[:_END_CHARS]
        end = line[-_END_CHARS:]
        while not end.endswith("\n") and (line := stream.readline(_SKIPPED_AT_ONCE)):
            end = (end + line)[-_END_CHARS:]
        return _too_large(start, end, f"A request has at most {LINE_CHARS:,} characters. Split it into several.")
    if has_too_many_values(line):
        return _too_large(line[:_END_CHARS], line[-_END_CHARS:], TOO_MANY_VALUES)
    return refusal(line) or line


def _too_large(start: str, end: str, cause: str) -> types.JSONRPCError:
    """Return the refusal of a request that is not parsed, whose id stands near its start or its end."""
    last = _LAST_ID.search(end)
    return _error(json.loads(last[1]) if last else _request_id(start), cause)


def refusal(line: str) -> types.JSONRPCError | None:
    """Return the reply to a line that is not readable JSON, if it shows an id to reply to."""
    try:
        from_json(line, cache_strings=False)
    except ValueError as error:
        id = _request_id(line)
        if id is not None:
            mend = f"Send valid JSON, nested at most {limits.NESTING} levels."
            return _error(id, f"The request can't be read ({error}). {mend}")
    return None


def _error(id: str | int | None, message: str) -> types.JSONRPCError:
    return types.JSONRPCError(jsonrpc="2.0", id=id, error=types.ErrorData(code=types.PARSE_ERROR, message=message))


def _request_id(line: str) -> str | int | None:
    """Return the `id` of the outermost object in JSON that may be broken or cut short."""
    depth = 0
    for token in _TOKENS.finditer(line):
        if token["id"] and depth == 1:
            id: str | int = json.loads(token["id"])
            return id
        depth += len(token["opening"] or "") - len(token["closing"] or "")
    return None
