"""PostgreSQL's failures as a cause and a fix. The server's own words may quote a row, so few are passed on."""

import psycopg

from erstwhile.model.errors import ErstwhileError, Refused, Unavailable

# Without a session there is no error code, only libpq's words. The first that fits counts.
_CONNECT_FIXES = {
    "password": "Check the user and the password in ERSTWHILE_DATABASE_URL.",
    "pg_hba.conf": "Let this machine and user in, in the server's pg_hba.conf.",
    "permission denied": "Grant this role CONNECT on the database.",
    "too many": "Raise the server's limit of connections, or stop other clients.",
    "connection slots": "Raise the server's limit of connections, or stop other clients.",
    "SSL": "Check `sslmode` in ERSTWHILE_DATABASE_URL, and the server's certificate.",
    'database "': "Create the database, or name another in ERSTWHILE_DATABASE_URL.",
    'role "': "Check the user in ERSTWHILE_DATABASE_URL.",
}

_BY_CODE = {
    "25006": "is read-only, as a replica is. Nothing was written; point ERSTWHILE_DATABASE_URL at the primary.",
    "25P03": "ended a transaction that had been silent for too long. Nothing was written; try again.",
    "40P01": "ended a transaction that was in another's way. Nothing was written; try again.",
    "53100": "has a full disk. Nothing was written; free some room.",
    "53200": "is out of memory. Nothing was written; try again, or give the server more.",
    "55P03": "has kept this waiting too long for a lock that another process holds. Nothing was written; try again.",
    "57014": "cancelled a statement. Nothing was written; try again, or raise this role's statement_timeout.",
    "XX001": "is damaged. `erstwhile backup --restore` replaces a space.",
    "XX002": "has a damaged index. PostgreSQL's REINDEX mends it.",
}

_OWN_WORDS_ARE_SAFE = ("42", "3F", "0A")  # they speak of the statement, and values are sent apart from it

_DOWN = ("Connection refused", "No such file", "the database system is", "closed the connection")


def unreachable(error: psycopg.Error, name: str) -> Unavailable:
    """Return the error for a connection that could not be made."""
    said = str(error).partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip()
    known = (fix for words, fix in _CONNECT_FIXES.items() if words in said)
    fix = next(known, "Check that the server is running, and the address in ERSTWHILE_DATABASE_URL.")
    return Unavailable(f"Can't connect to {name} ({said}). {fix}")


def may_be_restarting(error: psycopg.Error) -> bool:
    return any(words in str(error) for words in _DOWN)


def explained(error: psycopg.Error, name: str, *, lost: bool) -> ErstwhileError:
    """Return a failed statement's cause and fix."""
    code = error.sqlstate or ""
    said = error.diag.message_primary
    if code in _BY_CODE:
        return Unavailable(f"{name} {_BY_CODE[code]}")
    if lost:
        return Unavailable(f"The connection to {name} was lost. Nothing was written; try again.")
    if code == "42501":
        return Unavailable(
            f"This role lacks a privilege in {name} ({said}). Nothing was written. "
            "Grant it CREATE on the database, or connect as the role that owns Erstwhile's schemas."
        )
    if code == "54000":
        return Refused("A name or a path is longer than PostgreSQL can index (2,600 bytes). Shorten it.")
    cause = said if code.startswith(_OWN_WORDS_ARE_SAFE) else f"{type(error).__name__} {code}".strip()
    return Unavailable(f"{name} refused a statement ({cause}). Nothing was written. The server's log says more.")


def in_doubt(name: str) -> Unavailable:
    """Return the error for a commit whose outcome is unknown."""
    return Unavailable(
        f"The connection to {name} was lost while a change was being committed, so it may or may not have been "
        "written. Look at the latest changes before you send it again."
    )
