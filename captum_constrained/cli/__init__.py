"""The `captum-constrained` command. Heavy libraries load only after the arguments are read."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

from ..version import __version__
from .image_options import add_image_command
from .table_options import add_explain_command, add_explore_command

ABOUT_COMPILE = """Compile every search now, so that no later call waits for it. The code is saved
in NUMBA_CACHE_DIR if that is set, else beside the package, else in the user's cache folder. It is
read only from a folder that can be written to, and on the same kind of processor. For an image
that runs on other processors, set NUMBA_CPU_NAME=generic both here and there."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    options = _parser().parse_args(arguments)
    try:
        if options.command == "explore":
            from .explore import explore as run
        elif options.command == "explain":
            from .explain import explain as run
        elif options.command == "compile":
            from .compile import compile_all as run
        else:
            from .image import explain_photo as run
        run(options)
    except (ValueError, OSError) as error:
        print(f"captum-constrained: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="captum-constrained",
        description="Explain a prediction by the smallest allowed change to the input.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    add_image_command(commands)
    add_explain_command(commands)
    add_explore_command(commands)
    commands.add_parser("compile", help="compile every search ahead", description=ABOUT_COMPILE)
    return parser
