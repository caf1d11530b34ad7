"""Language models, and the consent that it takes to send them text."""

import shlex
from collections.abc import Collection

from erstwhile.model.errors import Refused
from erstwhile.system.llm.command import LanguageModel
from erstwhile.system.settings.sections import DreamModelSettings


def destination(chosen: DreamModelSettings) -> str:
    """Return what consent must name: the whole address or command, so that consent doesn't outlast a change."""
    return chosen.url or shlex.join(chosen.command)


def open_model(chosen: DreamModelSettings, *, offline: bool, consent: Collection[str]) -> LanguageModel:
    """Return the chosen model, or refuse if text would leave the machine while offline or without consent.

    Nothing tells where a command sends its input, so it always counts as leaving the machine.
    """
    name = destination(chosen)
    if not chosen.is_loopback and offline:
        raise Refused(
            f"`offline` is set, so nothing was sent to {name}. Give [dream.model] a `url` on localhost, or unset it."
        )
    if not chosen.is_loopback and name not in (*consent, *(given.rstrip("/") for given in consent)):
        raise Refused(
            f"Nothing was sent to {name}: remembered text may leave this machine that way. "
            f"To agree, add --send-to {shlex.quote(name)}"
        )
    if chosen.url:
        from erstwhile.system.llm.http import Endpoint

        return Endpoint(chosen)
    from erstwhile.system.llm.command import Command

    return Command(chosen)
