"""The time zone in which days are counted: the caller's own, or else the home's setting, or else the machine's."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from erstwhile.model.errors import Refused

ZONE_HEADER = "Erstwhile-Zone"  # in which a caller over HTTP names its own

_FIXED_OFFSET = re.compile(r"UTC([+-](?:[01]\d|2[0-3]):[0-5]\d)")

_callers: ContextVar[tzinfo | None] = ContextVar("zone", default=None)
_default: tzinfo | None = None


def current_zone() -> tzinfo:
    """Return the zone of whoever is being served."""
    return _callers.get() or _default or set_default_zone("")


def callers_zone() -> tzinfo | None:
    """Return the zone that `in_zone` has set, if any."""
    return _callers.get()


@contextmanager
def in_zone(zone: tzinfo | None) -> Iterator[None]:
    """Count days in a caller's zone for the length of the block. With None, the zone stays as it is."""
    token = _callers.set(zone or _callers.get())
    try:
        yield
    finally:
        _callers.reset(token)


def set_default_zone(name: str) -> tzinfo:
    """Set and return this process's zone, for callers without their own. No name means the machine's."""
    global _default
    _default = zone_named(name) if name else _machines_zone()
    return _default


def zone_named(name: str) -> tzinfo:
    """Return the zone of an IANA name, or of a fixed offset such as UTC+05:30."""
    fixed = _FIXED_OFFSET.fullmatch(name)
    if fixed:
        return _offset_of(datetime.strptime(fixed[1], "%z"))
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise Refused(
            f"{name[:60]!r} is not a time zone. Give its IANA name, such as America/Los_Angeles, Europe/Berlin or UTC."
        ) from None


def zone_name() -> str:
    """Return the current zone as `zone_named` reads it, for another process. One without a name gives its offset."""
    zone = current_zone()
    if isinstance(zone, ZoneInfo) and zone.key not in (None, "local"):
        return zone.key
    return str(_offset_of(datetime.now(zone)))


def _machines_zone() -> tzinfo:
    from tzlocal import reload_localzone

    try:
        return reload_localzone()
    except (LookupError, ValueError, OSError):  # TZ holds a rule, such as JST-9, which only the C library reads
        return _offset_of(datetime.now().astimezone())


def _offset_of(moment: datetime) -> tzinfo:
    return timezone(moment.utcoffset() or timedelta())
