"""The command that packs the server for Claude Desktop."""

from pathlib import Path
from typing import Annotated

import typer

from erstwhile.cli.options import Json, Overwrite
from erstwhile.cli.output import answer, line
from erstwhile.model.errors import Refused, Unavailable
from erstwhile.model.replies import Reply

commands = typer.Typer()


@commands.command(epilog="Example: erstwhile bundle erstwhile.mcpb")
def bundle(
    file: Annotated[Path, typer.Argument(help="Where to write it.")] = Path("erstwhile.mcpb"),
    json: Json = False,
    yes: Overwrite = False,
) -> None:
    """Pack this installation as an .mcpb extension for Claude Desktop. It holds no memories."""
    from erstwhile.clients.setup.bundle import bundle
    from erstwhile.files.readers.file import printable

    if file.suffix.lower() != ".mcpb":
        raise Refused(f"A bundle's name must end in .mcpb, and {printable(file)} doesn't. Name such a file.")
    content = bundle()
    try:
        with file.open("wb" if yes else "xb") as stream:
            stream.write(content)
    except FileExistsError:
        raise Refused(f"{printable(file)} exists already. Choose another name, or add --yes to replace it.") from None
    except OSError as error:
        raise Unavailable(
            f"Can't write {printable(file)}: {error.strerror}. Check that its folder exists, is yours and has room."
        ) from error
    return answer({"file": printable(file.absolute()), "bytes": len(content)}, json, _written)


def _written(reply: Reply) -> None:
    line("Wrote ", (reply["file"], "green"), ". Open it with Claude Desktop to install it.")
