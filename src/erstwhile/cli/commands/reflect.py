"""The commands that tend the memory: `reflect` and `resolve` for findings, and `dream` for the unattended run."""

import sys
from functools import partial
from itertools import pairwise
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from erstwhile.cli import render
from erstwhile.cli.options import Actor, Json, Reason, SpaceName, flags_of, owners_session, reached_memory
from erstwhile.cli.output import answer, line, quoted, said
from erstwhile.model.errors import Refused
from erstwhile.model.replies import Reply, compact, headline, without_empty
from erstwhile.model.requests import reads, writes
from erstwhile.system.settings import Settings, load_settings

commands = typer.Typer()

USUAL_TIME = "03:30"
_POOR_STATUS = 3  # the exit status of a failed --strict, apart from that of an error
# A finding's other members are listed by name.
_LAID_OUT = {"id", "check", "summary", "subjects", "verdicts", "passages", "parts"}


@commands.command(epilog="Example: erstwhile reflect --checks unread_sources")
@flags_of(reads.Reflect)
def reflect(space: SpaceName = None, json: Json = False, **arguments: Any) -> None:
    """List what may need tending: duplicates, conflicts, unread sources and more."""
    with reached_memory(space) as memory:
        answer(memory.reflect(**arguments), json, partial(_show_findings, flags=f" --space {space}" if space else ""))


@commands.command(epilog='Example: erstwhile resolve c3x8w1n5t0ha dissent --reason "That was the staging server."')
@flags_of(writes.Decision)
def resolve(
    id: Annotated[str, typer.Argument(help="A finding from `erstwhile reflect`, or a change from `erstwhile log`.")],
    verdict: Annotated[str, typer.Argument(help="One that the finding lists; for a change, agree or dissent.")],
    text: Annotated[str, typer.Option(help="Where the finding asks for it.")] = "",
    until: Annotated[str, typer.Option(metavar="DATE", help="For defer: a date.")] = "",
    reason: Reason = "",
    space: SpaceName = None,
    actor: Actor = None,
    json: Json = False,
    **arguments: Any,
) -> None:
    """Answer a finding, or give your verdict on a change."""
    given = without_empty(id=id, verdict=verdict, reason=reason, text=text, until=until)
    with reached_memory(space, actor) as memory:
        answer(memory.resolve([given], **arguments), json, render.written)


def _show_findings(reply: Reply, flags: str) -> None:
    for finding in reply["findings"]:
        _show_finding(finding, flags)
        line()
    if "counts" in reply:
        counts = ", ".join(f"{name} {count}" for name, count in reply["counts"].items())
        line((f"In all: {counts}.", "dim"))
    else:
        line("No findings.")
    render.more(reply)


def _show_finding(finding: Reply, flags: str) -> None:
    """Print a finding with the command that answers it."""
    line((finding["check"], "bold"), "  ", finding["summary"].replace("`text`", "--text"))
    for hit in finding["subjects"]:
        quoted(hit["type"], headline(hit["title"] if hit["kind"] != "claim" else hit["text"], 400))
        facts = [hit["citation"], hit["status"], *hit.get("labels", []), hit["at"][:10]]
        said("", " · ".join(facts), "dim")
        for words in hit.get("code", []):
            quoted("code", words)
    for passage in finding.get("passages", []):
        who = f"{passage['speaker']}: " if "speaker" in passage else ""
        quoted(passage["id"], who + passage["text"].strip())
    for number, part in enumerate(finding.get("parts", []), 1):
        quoted(f"part {number}", "\n".join(example["text"] for example in part["examples"]))
    for name, value in finding.items():
        if name not in _LAID_OUT:
            quoted(name.replace("_", " "), value if isinstance(value, str) else compact(value))
    first, *others = finding["verdicts"]
    line((f"erstwhile resolve {finding['id']} {first}{flags}", "cyan"), indent=2)
    if others:
        line((f"or {', '.join(others)}", "dim"), indent=2)


class _WithUsualTime(TyperCommand):
    """A command whose `--schedule` may stand without a time, since Typer has no such flag."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        completed = []
        for argument, following in pairwise([*args, "-"]):
            lacks_time = argument == "--schedule" and following.startswith("-")
            completed.append(f"--schedule={USUAL_TIME}" if lacks_time else argument)
        return super().parse_args(ctx, completed)


@commands.command(cls=_WithUsualTime, epilog="Example: erstwhile dream --dry-run")
def dream(
    what: Annotated[str, typer.Argument(metavar="report", help="The last run, and each job's acceptance.")] = "",
    jobs: Annotated[
        list[str] | None, typer.Option("--jobs", "--job", help="Only these. Repeatable, or with commas between them.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Write nothing, and ask no model.")] = False,
    shadow: Annotated[bool, typer.Option("--shadow", help="Suggest in the report only.")] = False,
    known_at: Annotated[str, typer.Option(metavar="DATE", help="A shadow run on the memory as it was then.")] = "",
    send_to: Annotated[
        list[str] | None, typer.Option(help="Agree to send text to this address or command. Repeatable.")
    ] = None,
    schedule: Annotated[str | None, typer.Option(metavar="[HH:MM]", help=f"Run daily; default {USUAL_TIME}.")] = None,
    unschedule: Annotated[bool, typer.Option("--unschedule", help="Remove the daily run.")] = False,
    strict: Annotated[bool, typer.Option("--strict", help="With report: fail if a job is mostly rejected.")] = False,
    space: SpaceName = None,
    json: Json = False,
) -> None:
    """Import new transcripts and dropped files, then propose what would tidy the memory."""
    from erstwhile.app.dream import run as dream_run
    from erstwhile.app.dream.schedule import schedule as install
    from erstwhile.system import scheduler

    settings = load_settings(space=space)
    names = [name.strip().lower() for given in jobs or () for name in given.split(",")]
    request = dream_run.Request(names, dry_run, shadow, known_at, send_to or ())
    if what not in ("", "report") or (strict and not what):
        raise Refused(f'Use `dream`, or `dream report` with or without --strict; not "{headline(what or "--strict")}".')
    modes = [bool(what), schedule is not None, unschedule, dry_run or bool(known_at)]
    if modes.count(True) > 1:
        raise Refused("Choose one of: report, --schedule, --unschedule, and a run with --dry-run or --known-at.")
    if what:
        report = _report(settings, space)
        answer(report, json, _show_report)
        has_poor_job = any("poor" in job for job in report["jobs"])
        sys.exit(_POOR_STATUS if strict and has_poor_job else 0)
    if unschedule:
        answer(scheduler.remove(settings=settings), json, show_schedule)
    elif schedule is not None:
        answer(install(settings, request, schedule), json, show_schedule)
    else:
        run = dream_run.dream(settings, request)
        answer(run, json, show_run)
        sys.exit(1 if run["outcome"] == "failed" else 0)


def _report(settings: Settings, space: str | None) -> Reply:
    """Return how each job's proposals fare, with the last run and the schedule."""
    from erstwhile.app.dream import state
    from erstwhile.app.dream.acceptance import acceptance_by_job
    from erstwhile.system import scheduler

    with owners_session(space) as session, session.space().view() as view:
        jobs = [job.as_reply() for job in acceptance_by_job(view)]
        name = view.space
    reports = state.reports(settings, name)
    return {"jobs": jobs} | without_empty(
        last_run=state.last_run(settings, name),
        report=str(reports[-1]) if reports else "",
        schedule=scheduler.installed(settings=settings),
    )


def show_run(run: Reply) -> None:
    """Print each stage of a dream run, and where to look next."""
    from erstwhile.app.dream.report import summary

    has_proposals = False
    for stage in run["stages"]:
        line((f"{stage['name']:<13}", "bold"), summary(stage))
        if "error" in stage:
            line((stage["error"], "red"), indent=2, stderr=True)
        for problem in stage.get("problems", []):
            line((problem, "red"), indent=2, stderr=True)
        suggestions = stage.get("suggestions", [])
        if any("proposal" in suggestion for suggestion in suggestions):
            has_proposals = True
        if run["kind"] == "dry run":
            reasons = [suggestion.get("reason", "") for suggestion in suggestions]
            for remark in [*stage.get("remarks", []), *reasons]:
                line(headline(remark, 300), indent=2)
    if has_proposals:
        line("See the proposals with `erstwhile review`.")
    line(f"Report: {run['report']}" if "report" in run else "This was a dry run: nothing was written.")


def _show_report(reply: Reply) -> None:
    for job in reply["jobs"]:
        rate = "none reviewed"
        if "rate" in job:
            rate = f"{job['accepted']} of {job['reviewed']} accepted ({job['rate']:.0%})"
        advice = ". That is too few: take it out of `jobs` in [dream], or change the model." if "poor" in job else ""
        line((f"{job['job']:<13}", "bold"), f"{job['waiting']} waiting, {rate}", (advice, "red"))
    last = reply.get("last_run")
    line(f"Last run: {last['started']}, {last['outcome']}." if last else "It has not run yet.")
    if "report" in reply:
        line(f"Report: {reply['report']}")
    planned = reply.get("schedule")
    if planned:
        ending = "." if planned["active"] else ", but the scheduler has it off."
        line(f"Scheduled daily at {planned['at']}{ending}")


def show_schedule(reply: Reply) -> None:
    """Print what became of the daily run's schedule."""
    if "at" in reply:
        line(f"{reply['scheduler']} runs it daily at {reply['at']}, as {reply['name']}.")
    else:
        line("The schedule is removed." if reply["outcome"] == "removed" else "There was no schedule.")
