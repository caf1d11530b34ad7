"""Answers requests that can't be parsed. The SDK loses the id of the worst, and their caller would wait for ever."""

import json
import re

import mcp_types as types
from pydantic_core import from_json

from erstwhile.model import limits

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


def refusal(line: str) -> types.JSONRPCError | None:
    """The reply to a line that is not readable JSON, if it shows an id to reply to."""
    try:
        from_json(line, cache_strings=False)
    except ValueError as error:
        if (id := _request_id(line)) is not None:
            message = f"The request can't be read ({error}). Send valid JSON, nested at most {limits.NESTING} levels."
            return types.JSONRPCError(
                jsonrpc="2.0", id=id, error=types.ErrorData(code=types.PARSE_ERROR, message=message)
            )
    return None


def _request_id(line: str) -> str | int | None:
    depth = 0
    for token in _TOKENS.finditer(line):
        if token["id"] and depth == 1:
            id: str | int = json.loads(token["id"])
            return id
        depth += len(token["opening"] or "") - len(token["closing"] or "")
    return None
