"""`file`, `failure` and `subagent-start`: what an event calls for. Most call for nothing, and open no space."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from erstwhile.clients.hooks.agents import AGENTS
from erstwhile.clients.hooks.context import HookContext
from erstwhile.clients.hooks.event import Event
from erstwhile.clients.hooks.resources import Resources
from erstwhile.clients.hooks.state import State
from erstwhile.model.code.failures import Signature
from erstwhile.model.code.mentions import short_names_of
from erstwhile.model.identity import digest
from erstwhile.model.steps import Command
from erstwhile.recall.projects import checkout_root, enclosing_projects
from erstwhile.system.git import read_repository
from erstwhile.system.settings import Settings

MAX_PATHS = 20
MAX_CHARS = 1_000  # of a path, a command or a line of an error

_CODE_WAIT_SECONDS = 2.0
_EXPLORERS = ("Explore", "Plan", "explorer")  # kinds of sub-agent that change nothing


@dataclass(frozen=True, slots=True)
class Need:
    """Files that an agent opens, or a command that failed. With neither, it is a sub-agent that starts."""

    paths: tuple[str, ...] = ()  # from the repository's root
    short_names: Callable[[str], Collection[str]] = lambda _: ()  # the ends of a path that mean nothing else there
    is_edit: bool = False
    command: str = ""
    errors: tuple[str, ...] = ()
    # What the agent still has before it: its session, since the last compaction.
    session: str = ""
    since: int = 0

    @property
    def hook(self) -> str:
        if self.paths:
            return "file"
        return "failure" if self.errors else "subagent-start"

    @property
    def keys(self) -> list[str]:
        """What a session's notes know it by."""
        if self.errors:
            return [digest("failure", *sorted(Signature.of(self.errors).lines))]
        return [_file_key(path, is_edit=self.is_edit) for path in self.paths]


def advise(name: str, resources: Resources, event: Event) -> HookContext:
    """Return what the hook `name` adds, from the memory on this machine."""
    return answered(name, resources.settings, event, partial(_look_up, resources, event))


def answered(
    name: str, settings: Settings, event: Event, look_up: Callable[[Need, set[str]], HookContext]
) -> HookContext:
    """Look up what an event calls for, unless this agent has had that, and note what it is told."""
    # A sub-agent that the client doesn't name must not be taken for the agent that starts it.
    is_nameless = name == "subagent-start" and not event.agent_id
    state = State(settings, event.session_id, event.agent_id)
    need = _need_of(name, settings, event, state) if settings.hook_chars else None
    if need is None:
        return HookContext("", [])
    if is_nameless:
        return look_up(need, set())
    with state.turn():
        context = look_up(need, state.told())
        state.note_told(context.told)
        # An error that has no fix now may have one by the time that it comes again.
        if context.text or need.paths:
            state.note_met(need.keys)
    return context


def failure_in(command: str, output: str, *, has_failed: bool = True) -> Need | None:
    """Return a command's need, unless its error could be any other's. Without `has_failed`, the output decides."""
    from erstwhile.files.readers.chats import work

    # As capture would keep it, so that both are cut and scrubbed alike.
    steps = work.Work(Counter())
    steps.command(work.Event("", None), command, output, has_failed=has_failed)
    if not steps.parts:
        return None
    kept = Command.of(steps.parts[0].text)
    return Need(command=kept.line, errors=kept.errors) if Signature.of(kept.errors).lines else None


def short_names_in(root: Path) -> Callable[[str], list[str]]:
    """Return what gives a file's unambiguous names in a working tree. Where git can't list it, there are none."""

    @cache
    def files() -> list[str] | None:
        from erstwhile.system.code.process import CannotTell, Git, split_paths

        with suppress(CannotTell):
            return split_paths(Git(root).run("ls-files", "-z", "--cached", "--others", "--exclude-standard"))
        return None

    def short_names(path: str) -> list[str]:
        listed = files()
        return [] if listed is None else short_names_of(path, listed)

    return short_names


def _need_of(name: str, settings: Settings, event: Event, state: State) -> Need | None:
    if name == "file":
        return _files_in(event, state.met())
    if name != "failure":
        return Need() if settings.subagent_rules and event.agent_type not in _EXPLORERS else None
    has_failed = AGENTS[event.client].tells_failure
    failure = failure_in(event.command, event.error, has_failed=has_failed) if event.error else None
    if failure is None or failure.keys[0] in state.met():
        return None
    if event.agent_id:  # it has seen nothing of the session around it
        return failure
    return replace(failure, session=event.session_id, since=state.since())


def _files_in(event: Event, met: set[str]) -> Need | None:
    """Return the need of the project's files that this agent hasn't read before, or for an edit hasn't edited."""
    placed = list(_placed(event))
    is_edit = event.tool == "edit"
    paths = [path for _, path in placed if _file_key(path, is_edit=is_edit) not in met]
    return Need(tuple(dict.fromkeys(paths)), short_names_in(placed[0][0]), is_edit) if paths else None


def _file_key(path: str, *, is_edit: bool) -> str:
    return digest("edit" if is_edit else "read", path)


def _placed(event: Event) -> Iterator[tuple[Path, str]]:
    """Yield each file's working tree and its path there, leaving out those of other repositories."""
    if not event.cwd:
        return
    root = checkout_root(event.cwd) or Path(event.cwd).resolve()
    for given in event.paths[:MAX_PATHS]:
        with suppress(OSError, ValueError, RuntimeError):
            file = Path(given).parent.resolve() / Path(given).name
            own_root = checkout_root(str(file.parent)) or root
            if len(given) <= MAX_CHARS and (own_root == root or _share_a_repository(own_root, root)):
                yield own_root, file.relative_to(own_root).as_posix()


def _share_a_repository(first: Path, second: Path) -> bool:
    one = read_repository(first)
    other = read_repository(second)
    return one is not None and other is not None and one.root == other.root


def _look_up(resources: Resources, event: Event, need: Need, told: set[str]) -> HookContext:
    from erstwhile.clients.hooks.advice import advice
    from erstwhile.recall.caller_code import CallerCode
    from erstwhile.store.storage import storage_of

    settings = resources.settings
    name = event.space(settings)
    if name not in storage_of(settings).names():
        return HookContext("", [])
    with resources.space(name) as space:
        enclosing = enclosing_projects(settings, event.cwd) if event.cwd else []
        code = CallerCode.in_folder(settings, event.cwd, event.project, patience=_CODE_WAIT_SECONDS)
        return advice(space, event.project, need, told, settings.hook_chars, enclosing, code)
