"""A home whose memory is on a server. `setup --url` keeps the address and the token in one private file."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from erstwhile.model.errors import Refused, Unavailable
from erstwhile.model.records import Mode, lesser
from erstwhile.system.settings import Settings
from erstwhile.system.settings.sections import HttpSettings

TOKEN = r"^[!-~]{1,4096}$"


class RemoteServer(BaseModel):
    """A device's link to its server. The actor, spaces and limit are kept from setup, so they are known offline."""

    model_config = ConfigDict(frozen=True)

    url: Annotated[str, AfterValidator(lambda url: HttpSettings(url=url).url)]
    token: str = Field(pattern=TOKEN, repr=False)
    actor: str
    spaces: dict[str, Mode] = Field(min_length=1)
    max_bytes: int = Field(gt=0)
    sends_steps: bool | None = None  # None until the owner has been asked

    def for_reading(self, settings: Settings) -> Settings:
        """Return the settings by which transcripts are read for this server: without steps, short of a yes."""
        return settings if self.sends_steps else settings.model_copy(update={"steps": False})

    def reach(self, settings: Settings) -> dict[str, Mode]:
        """Return the token's spaces, narrowed by this machine's `space` and `mode`. The first is the default."""
        is_chosen = "space" in settings.model_fields_set
        wanted = settings.grants if is_chosen else dict.fromkeys(self.spaces, settings.mode)
        lacking = sorted(wanted.keys() - self.spaces.keys())
        if lacking:
            raise Refused(f'This device\'s token has no space "{lacking[0]}". Use {", ".join(self.spaces)}.')
        return {name: lesser(mode, self.spaces[name]) for name, mode in wanted.items()}


def link_file(settings: Settings) -> Path:
    return settings.home / "server.json"


def is_linked(settings: Settings) -> bool:
    return os.path.lexists(link_file(settings))


def link_of(settings: Settings) -> RemoteServer | None:
    """Return the server that holds this home's memory, or None if it is kept here."""
    if not is_linked(settings):
        return None
    mend = "Run `erstwhile setup --url` again."
    try:
        return RemoteServer.model_validate_json(link_file(settings).read_bytes())
    except OSError as error:
        raise Unavailable(f"Can't read {link_file(settings)}: {error.strerror}. {mend}") from error
    except ValueError:  # its message would quote the token
        raise Unavailable(f"{link_file(settings)} is damaged. {mend}") from None


def require_local(settings: Settings, what: str) -> None:
    """Refuse `what` if this home's memory is on a server, since it would work on a second, empty one here."""
    link = link_of(settings)
    if link:
        raise Refused(f"This home's memory is on {link.url}, and {what} works only where it is kept. Run it there.")
