"""Where a project's latest conversations stopped, with what another agent needs to resume a session's task."""

from collections.abc import Iterator
from dataclasses import replace

from erstwhile.model.code.labels import CODE_LABELS, code_labels, code_words, named_in
from erstwhile.model.records import Passage
from erstwhile.model.replies import headline
from erstwhile.model.steps import Command
from erstwhile.recall.audience import Audience
from erstwhile.recall.brief.items import LONGEST_TEXT, Item, LastTurn, Message, passage_item, title_of
from erstwhile.recall.sessions import Digest, digests_of, is_prompt
from erstwhile.recall.state.code_changes import code_changes, is_checked, preload_code
from erstwhile.recall.state.trust import ASSISTANTS, MACHINERY
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection

_CONVERSATIONS = 3
_RECENT_CONVERSATIONS = 10
_MESSAGES = 50
_COMMANDS = 50
_OPENING_PASSAGES = 50
_LISTED = 8
# A request as short as "yes, go on" means nothing without the one before it.
_TERSE_CHARS = 20


def last_turns(audience: Audience, scope: Selection) -> Iterator[LastTurn]:
    """Yield where each of the project's latest conversations stopped.

    If those all came to an end, the last place goes to a recent session that broke off in the middle of its work.
    """
    view = audience.view
    conversations = replace(scope, kinds=["source"], types=["conversation"], projects=[audience.reach.project])
    recent = view.tables.brief.last_spoken_in(view.position, conversations, limit=_RECENT_CONVERSATIONS)
    digests = list(digests_of(view, filter(audience.may_see, recent)).values())
    chosen = digests[:_CONVERSATIONS]
    broken_off = next(filter(_broke_off, digests), None)
    if broken_off and broken_off not in chosen:
        chosen[-1] = broken_off
    preload_code(
        view, [passage for digest in chosen for passage in (*digest.last.values(), *digest.listed_steps(_LISTED))]
    )
    for digest in chosen:
        turn = _last_turn(audience, digest)
        if turn:
            yield _with_code(view, turn, digest)


def _broke_off(digest: Digest) -> bool:
    """Tell whether a session changed files, and then ended without an answer."""
    return bool(digest.files) and digest.ended != "answered"


def _last_turn(audience: Audience, digest: Digest) -> LastTurn | None:
    """Return a conversation's last request and its answer, or None unless both may be told."""
    view = audience.view
    source = digest.source
    latest_first = view.tables.brief.last_messages(view.position, source.id, limit=_MESSAGES)
    messages = [message for message in latest_first if message.speaker.lower() not in MACHINERY]
    if not messages:
        return None
    request = next((message for message in messages if message.speaker.lower() not in ASSISTANTS), None)
    answer = None if messages[0] is request else messages[0]
    if not all(audience.is_told_passage(message) for message in (request, answer) if message):
        return None
    request_item = passage_item(audience, request) if request else None
    answer_item = passage_item(audience, answer) if answer else None
    items = [item for item in (request_item, answer_item) if item]
    newer = {newer.citation: newer for item in items for newer in item.newer}
    is_titled_by_request = request is not None and headline(request.text) == headline(source.title)
    turn = LastTurn(
        id=source.id,
        citation=source.citation,
        title="" if is_titled_by_request else title_of(audience, source),
        at=max(item.at for item in items),
        branch=headline(str(source.fields.get("branch") or ""), 100),
        labels=tuple(dict.fromkeys(label for item in items for label in item.labels)),
        request=_message(request_item),
        answer=_message(answer_item),
        newer=tuple(newer.values()),
        caution=max(item.caution for item in items),
    )
    return _with_work(audience, turn, digest, messages)


def _with_code(view: View, turn: LastTurn, digest: Digest) -> LastTurn:
    """Add what became of the code that a turn names. Its lists go if they weren't checked in time."""
    if view.code is None:
        return turn
    steps = digest.listed_steps(_LISTED)
    if not all(is_checked(view, step) for step in steps):
        turn = replace(turn, files=(), more_files=None, open=())
        steps = []
    messages = (turn.request, turn.answer, turn.goal, turn.earlier_request, turn.rejection, turn.failing)
    passages = view.read_passages(message.citation.partition("@")[0] for message in messages if message)
    changes = [change for passage in passages for change in code_changes(view, passage)]
    lists = "\n".join([*turn.files, *turn.open])
    changes += named_in(lists, [change for step in steps for change in code_changes(view, step)])
    others = [label for label in turn.labels if label not in CODE_LABELS]
    return replace(turn, labels=(*code_labels(changes), *others), code=code_words(changes))


def _message(item: Item | None) -> Message | None:
    return Message(item.citation, item.text) if item else None


def _with_work(audience: Audience, turn: LastTurn, digest: Digest, messages: list[Passage]) -> LastTurn:
    """Add what a session did and left undone. `messages` are its last ones, the latest first."""
    view = audience.view
    if set(digest.last) <= {"prompt", "answer"}:
        return turn
    request = digest.last.get("prompt")
    opening = view.ledger.passages(view.position, digest.source.id, limit=_OPENING_PASSAGES)
    goal = next(filter(_states_a_task, opening), None)
    telling = next(filter(_states_a_task, messages), None)
    rejection = digest.last.get("rejection")
    if rejection and request and rejection.ordinal < request.ordinal:
        rejection = None
    is_list_told = "todo" in digest.last and audience.is_told_passage(digest.last["todo"])
    still_open = tuple(filter(audience.is_told_entry, digest.open)) if is_list_told else ()
    shown = replace(digest, open=still_open).shown(_LISTED)
    return replace(
        turn,
        ended=digest.ended,
        goal=None if goal == request else _current_message(audience, goal),
        earlier_request=None if telling in (goal, request) else _current_message(audience, telling),
        rejection=_current_message(audience, rejection),
        failing=_failing(audience, _unmended_failure(view, digest)),
        files=tuple(headline(path, 200) for path in shown.files),
        more_files=shown.more_files,
        open=shown.open,
    )


def _states_a_task(passage: Passage) -> bool:
    """Tell whether a passage opens a plan, or a prompt that is long enough to say what is wanted."""
    return not passage.piece and (is_prompt(passage) or passage.step == "plan") and len(passage.text) > _TERSE_CHARS


def _current_message(audience: Audience, passage: Passage | None) -> Message | None:
    """Return a passage's message, unless it may not be told or something has outdated it."""
    if passage is None or not audience.is_told_passage(passage):
        return None
    item = passage_item(audience, passage)
    return None if item.newer or item.caution else _message(item)


def _unmended_failure(view: View, digest: Digest) -> Passage | None:
    """Return the last turn's last failed command, unless it later passed or the agent went on to finish."""
    if "command" not in digest.last:
        return None
    asked_at = digest.last["prompt"].ordinal if "prompt" in digest.last else -1
    commands = view.tables.brief.latest_steps(view.position, [digest.source.id], "command", after=0, limit=_COMMANDS)
    commands.sort(key=lambda command: -command.ordinal)
    if digest.ended == "answered":
        commands = [command for command in commands[:1] if command.ordinal > asked_at]
    passed = set()
    for command in commands:
        line = Command.of(command.text).line
        if command.outcome == "ok":
            passed.add(line)
        elif command.outcome == "failed" and line not in passed:
            return command if command.ordinal > asked_at or command is commands[0] else None
    return None


def _failing(audience: Audience, command: Passage | None) -> Message | None:
    """Return a failed command's message. Its error came from outside, so a hook leaves that to `fetch`."""
    message = _current_message(audience, command)
    if command is None or message is None:
        return None
    if not audience.trusted_only:
        return replace(message, labels=("untrusted",))
    return replace(message, text=headline(Command(Command.of(command.text).line).as_text(), LONGEST_TEXT))
