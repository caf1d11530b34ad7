"""The command that looks the installation over."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from erstwhile.cli.options import Json
from erstwhile.cli.output import answer, line
from erstwhile.model.replies import Reply, counted, without_empty

if TYPE_CHECKING:
    from erstwhile.clients.doctor.results import Result

_COLOURS = {"ok": "green", "warning": "yellow", "failure": "bold red"}

commands = typer.Typer()


@commands.command(epilog="Example: erstwhile doctor --strict")
def doctor(
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 on a warning too.")] = False,
    json: Json = False,
) -> None:
    """Check that everything works, and name the mend for what doesn't. It changes no memory and no setting."""
    from erstwhile.clients.doctor import examine

    results = []
    for result in examine():
        results.append(result)
        if not json:
            _show(result)
    count = Counter(result.status for result in results)
    passed = not (count["failure"] or (strict and count["warning"]))
    reply = {"passed": passed, "failures": count["failure"], "warnings": count["warning"]}
    answer(reply | {"checks": [without_empty(**result._asdict()) for result in results]}, json, _sum_up)
    raise typer.Exit(0 if passed else 1)


def _show(result: "Result") -> None:
    line((f"{result.status:<9}", _COLOURS[result.status]), (f"{result.check:<13}", "bold"), result.summary)
    if result.mend:
        line(result.mend, indent=22)


def _sum_up(reply: Reply) -> None:
    found = [counted(reply[f"{kind}s"], kind) for kind in ("failure", "warning") if reply[f"{kind}s"]]
    line(f"\n{' and '.join(found)}." if found else "\nAll is well.")
