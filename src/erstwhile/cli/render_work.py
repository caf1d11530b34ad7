"""Lays out the work of coding sessions for a terminal: steps, what followed them, digests and commits."""

from erstwhile.cli.output import Styled, line
from erstwhile.model.replies import Reply, counted, shorten

_ENDINGS = {"answered": "with an answer", "failed": "on a failing command"}
_TEXT_CHARS = 400


def step_of(hit: Reply) -> str:
    """Word a passage's step, such as "command, failed, run 3 times". It is "" for a message."""
    words = [hit[name] for name in ("step", "outcome") if name in hit]
    if "runs" in hit:
        words.append(f"run {hit['runs']:,} times")
    return ", ".join(words)


def code(hit: Reply, indent: int) -> None:
    """Print what happened to the code that a hit names."""
    for words in hit.get("code", []):
        line(("code: ", "yellow"), words, indent=indent)


def sequel(hit: Reply, indent: int) -> None:
    """Print what came of a passage: the steps that followed, its files, and where its session came back to it."""
    for step in hit.get("then", []):
        _short_passage("then", step, indent)
    _files(hit, indent)
    for passage in hit.get("later", []):
        _short_passage("later", passage, indent)
    same = hit.get("same_commit")
    if same:
        line(("same commit: ", "dim"), f'in "{same["title"]}"', (f"  {same['id']}", "cyan"), indent=indent)


def digest(session: Reply, indent: int) -> None:
    """Print a session's digest."""
    if "branch" in session:
        line(("branch: ", "dim"), session["branch"], indent=indent)
    progress(session, indent)
    code(session, indent)


def progress(session: Reply, indent: int) -> None:
    """Print how a session ended, what it changed and what it left open."""
    if "ended" in session:
        ended: str = session["ended"]
        style = "none" if ended == "answered" else "yellow"
        line(("ended: ", "dim"), (_ENDINGS.get(ended, ended), style), indent=indent)
    if "failure" in session:
        line(session["failure"], indent=indent + 2)
    _files(session, indent)
    if "more_commits" in session:
        line((f"{counted(session['more_commits'], 'earlier commit')}, then", "dim"), indent=indent)
    for commit in session.get("commits", []):
        line(("commit: ", "dim"), *_commit(commit), indent=indent)
    for item in session.get("open", []):
        line(("open: ", "yellow"), item, indent=indent)
    if "more_open" in session:
        line((f"and {session['more_open']:,} more open", "dim"), indent=indent)


def period(reply: Reply) -> None:
    """Print the sessions and the commits in a reply of `timeline`."""
    if "sessions" in reply:
        line(("Sessions", "bold"))
    for session in reply.get("sessions", []):
        project = f"  {session['project']}" if "project" in session else ""
        line(_time(session), session["title"], (f"  {session['id']}", "cyan"), (project, "dim"), _labels(session))
        digest(session, 4)
    if "commits" in reply:
        line(("Commits", "bold"))
    for commit in reply.get("commits", []):
        made_in = f", in session {commit['session']}" if "session" in commit else ""
        line(_time(commit), *_commit(commit), (f"  {commit.get('by', '')}{made_in}", "dim"), _labels(commit))


def turns(reply: Reply, side: str) -> None:
    """Print what came `before` or `after` a fetched passage."""
    if side not in reply:
        return
    line()
    line((side.capitalize(), "bold"))
    for entry in reply[side]:
        what = counted(entry["steps"], "step") if "steps" in entry else step_of(entry)
        facts = ", ".join(filter(None, [entry.get("by"), what, entry.get("status")]))
        line((facts, "green"), (f"  {entry['id']}", "cyan"), _labels(entry), indent=2)
        line(entry["text"], indent=4)
        code(entry, 4)
        for newer in entry.get("newer", []):
            line(("newer: ", "dim"), newer["text"], (f"  {newer['id']}", "cyan"), indent=4)


def lead_up(hit: Reply, indent: int) -> None:
    """Print what a search's hit answers or follows."""
    for passage in hit.get("before", []):
        _short_passage("before", passage, indent)


def _files(item: Reply, indent: int) -> None:
    if "files" in item:
        more = f" and {item['more_files']:,} more" if "more_files" in item else ""
        line(("files: ", "dim"), ", ".join(item["files"]), (more, "dim"), indent=indent)


def _short_passage(label: str, passage: Reply, indent: int) -> None:
    text = shorten(" ".join(passage["text"].split()), _TEXT_CHARS)
    facts = step_of(passage) or passage.get("by", "")
    line((f"{label}: ", "dim"), text, (f"  {facts}  {passage['id']}", "dim"), _labels(passage), indent=indent)
    code(passage, indent + 2)


def _commit(commit: Reply) -> list[Styled]:
    words = " ".join(commit[name] for name in ("hash", "subject") if name in commit)
    return [words, (f"  {commit['id']}", "cyan")]


def _time(entry: Reply) -> Styled:
    return (f"{entry['at'][:16].replace('T', ' ')}  ", "green")


def _labels(entry: Reply) -> Styled:
    return ("".join(f"  {label}" for label in entry.get("labels", [])), "yellow")
