"""The entry point: the list of commands, and errors printed as one line."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

import tdadask
from tdadask.cli.output import print_text
from tdadask.core.errors import OptionError, TdadaskError

# A command's module is imported only when it runs, so its help text is listed here.
COMMANDS = {
    "demo": "Find the planted holes in a generated cohort, and write a report.",
    "acyclicity": "Test which point clouds have a hole that noise does not explain.",
    "minkowski": "Turn meshes and masks into Euler, boundary and volume curves.",
    "ect": "Turn meshes and masks into Euler characteristic curves.",
    "sect": "Turn meshes and masks into smooth Euler characteristic curves.",
    "pht": "Turn meshes and masks into persistence diagrams, one for each direction.",
    "morphospace": "Compute the principal components of a cohort's curves.",
    "compare": "Test whether groups of shapes or of point clouds differ, and where.",
    "regress": "Predict an outcome from shape.",
    "predict": "Apply a saved model to new shapes or point files.",
    "report": "Write a store's results as one HTML page.",
    "info": "Show what a store holds, and verify it.",
}
# The flags that are not named after their parameter in the library.
_FLAGS = {
    "rng": "--seed",
    "n_resamples": "--resamples",
    "n_simulations": "--simulations",
    "n_components": "--components",
    "n_splits": "--splits",
    "n_permutations": "--permutations",
    "n_draws": "--draws",
}

app = App(
    name="tdadask",
    help="Statistical topological data analysis for large cohorts.",
    version=tdadask.__version__,
    default_parameter=Parameter(negative_bool=(), negative_iterable=()),
)
for index, (name, line) in enumerate(COMMANDS.items()):
    app.command(f"tdadask.cli.commands.{name}:{name}", name=name, help=line, sort_key=index)


def _skip_final_collection() -> None:
    """Save half a second at exit, unless a cluster may have TLS keys that finalizers delete."""
    if "distributed" not in sys.modules:
        gc.freeze()


def main(arguments: Sequence[str] | None = None) -> None:
    # Imports and compilation make millions of objects that persist. At Python's default threshold,
    # garbage collection takes a tenth of a first run.
    gc.set_threshold(50_000)
    atexit.register(_skip_final_collection)
    try:
        app(arguments, exit_on_error=False, print_error=False)
    except BrokenPipeError:  # The reader, such as `head`, closed the pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (TdadaskError, CycloptsError, OSError) as error:
        message = " ".join(str(error).splitlines())
        if isinstance(error, OptionError):
            flag = _FLAGS.get(error.option, "--" + error.option.replace("_", "-"))
            message = f"{flag} {error.requirement}"
        if isinstance(error, UnusedCliTokensError):
            message += " Keep the inputs together, and join values by commas, as in --degree 1,2."
        print_text(f"tdadask: {message}", file=sys.stderr)
        sys.exit(2 if isinstance(error, CycloptsError) else 1)
