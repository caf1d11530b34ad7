"""The one tree of errors. Every message names the cause and the fix."""


class ErstwhileError(Exception):
    """An error that the user or the agent can act on."""


class Refused(ErstwhileError):
    """The request breaks a rule or a limit. Nothing was written."""


class NotFound(Refused):
    """An id, citation or name matches nothing."""


class Unavailable(ErstwhileError):
    """The store, the model or a file can't be used just now."""
