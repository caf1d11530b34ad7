"""The guides and the records as resources. Records aren't listed: there may be millions, and `search` finds them."""

import logging
import re
from collections.abc import Callable
from urllib.parse import unquote

import mcp_types as types
from mcp.shared.exceptions import MCPError

from erstwhile.app.api import MemoryAPI
from erstwhile.clients import guidance
from erstwhile.model.errors import ErstwhileError, Refused
from erstwhile.model.replies import compact, headline
from erstwhile.system.logs import without_message

# Without the two slashes, so that a space may be called "guides".
_GUIDES = "erstwhile:guides/"
_RECORD = re.compile(r"erstwhile://([^/]+)/([^/]+)")
_MARKDOWN = "text/markdown"
_JSON = "application/json"

logger = logging.getLogger(__name__)


def listed() -> types.ListResourcesResult:
    """Return the list of resources, which are the guides."""
    return types.ListResourcesResult(
        resources=[
            types.Resource(uri=_GUIDES + name, name=name, description=guidance.described(text)[0], mime_type=_MARKDOWN)
            for name, text in guidance.guides().items()
        ]
    )


def templates() -> types.ListResourceTemplatesResult:
    """Return the one template, that of a record's URL."""
    record = types.ResourceTemplate(
        uri_template="erstwhile://{space}/{id}",
        name="record",
        description="A record or passage by its id or citation, as fetch gives it. Every hit's url has this form.",
        mime_type=_JSON,
    )
    return types.ListResourceTemplatesResult(resource_templates=[record])


def read(opened: Callable[[], MemoryAPI], uri: str) -> types.ReadResourceResult:
    """Return a guide or a record. Only for a record is the memory opened."""
    guides = {_GUIDES + name: text for name, text in guidance.guides().items()}
    if uri in guides:
        _, text = guidance.described(guides[uri])
        mime_type = _MARKDOWN
    elif parts := _RECORD.fullmatch(uri):
        text = _record(opened, unquote(parts[1]), unquote(parts[2]))
        mime_type = _JSON
    else:
        message = f'There is no resource "{headline(uri)}". Use erstwhile://SPACE/ID, or one of {", ".join(guides)}.'
        raise MCPError(types.INVALID_PARAMS, message)
    return types.ReadResourceResult(contents=[types.TextResourceContents(uri=uri, text=text, mime_type=mime_type)])


def _record(opened: Callable[[], MemoryAPI], space: str, id: str) -> str:
    try:
        return compact(opened().fetch(id, space=space))
    except ErstwhileError as error:
        code = types.INVALID_PARAMS if isinstance(error, Refused) else types.INTERNAL_ERROR
        raise MCPError(code, str(error)) from None
    except Exception as error:  # noqa: BLE001 - the SDK would log the message, which may hold remembered text
        logger.error("reading a resource failed: %s", without_message(error))
        message = f"Erstwhile failed with {type(error).__name__}. logs/server.log in its home has the details."
        raise MCPError(types.INTERNAL_ERROR, message) from None
