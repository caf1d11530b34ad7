"""The one place that calls markitdown, which is an optional extra."""

import io
import warnings

from erstwhile.model.errors import Refused
from erstwhile.readers.decoding import clean
from erstwhile.readers.file import File


def to_markdown(file: File, kind: str, converter: str, content: bytes) -> str:
    """Calls one converter on bytes. markitdown's own front door could also fetch addresses and load plugins."""
    missing = Refused(
        f"Can't import {file.name}: reading {kind} needs the markitdown extra. "
        'Run `pip install ".[markitdown]"` in your clone of Erstwhile.'
    )
    with warnings.catch_warnings(action="ignore"):
        try:
            from markitdown import MissingDependencyException, StreamInfo, converters
        except ImportError as error:
            raise missing from error
        try:
            result = getattr(converters, converter)().convert(io.BytesIO(content), StreamInfo(charset="utf-8"))
        except MissingDependencyException as error:
            raise missing from error
        except Exception as error:  # each format's library has errors of its own
            raise Refused(
                f"Can't import {file.name} as {kind}: it is damaged, too complex or has a password "
                f"({type(error).__name__}). Save a new copy without a password."
            ) from error
    return clean(result.markdown)
