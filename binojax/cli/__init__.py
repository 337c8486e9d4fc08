"""The `binojax` command. Subcommands import JAX only once their arguments have been checked."""

import gc
import sys
import time

import typer

from binojax.cli.fit import fit
from binojax.cli.maxent import maxent
from binojax.cli.simulate import simulate
from binojax.cli.status import BAD_INPUT, complain
from binojax.cli.study import study
from binojax.errors import InputError

STARTED = time.time()
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(fit)
app.command()(simulate)
app.command()(study)
app.command()(maxent)


@app.callback()
def _describe() -> None:
    """How many peaks does a spectrum hold, and how sure is that?"""


def main() -> None:
    # Tracing makes millions of objects that all stay alive, so frequent collection only costs.
    gc.set_threshold(200_000)
    try:
        app()
    except (InputError, OSError) as error:
        complain(error)
        sys.exit(BAD_INPUT)
