"""The project names that a home's spaces hold."""

from erstwhile.settings import Settings
from erstwhile.store.storage import storage_of


def stored_projects(settings: Settings) -> dict[str, int]:
    """Return each project that has records or proposals, with the time at which it last gained one.

    It creates and migrates nothing.
    """
    storage = storage_of(settings)
    found: dict[str, int] = {}
    for space in storage.names():
        with storage.snapshot(space) as connection:
            rows = connection.run("SELECT project, max(at) FROM records GROUP BY project")
            rows += connection.run("SELECT project, max(at) FROM proposals GROUP BY project")
            for project, at in rows:
                found[project] = max(at, found.get(project, at))
    return found
