"""The `mabsa` command."""

import os
import sys

from cyclopts import App, CycloptsError, Parameter

from orchestrator import __version__
from orchestrator.cli import data, models, outputs, sweeps
from orchestrator.settings.environment import configure_network_access
from trials.errors import InputError

app = App(
    "mabsa",
    help="Multimodal aspect-based sentiment analysis: M2DF, A²II and their baselines.",
    version=__version__,
    default_parameter=Parameter(negative=()),
    suppress_keyboard_interrupt=False,
)
for sweep_command in (sweeps.sweep, sweeps.tune, sweeps.show):
    app.command(sweep_command)
for output_command in (outputs.status, outputs.report, outputs.ui, outputs.clean, outputs.merge):
    app.command(output_command)
for model_command in (models.export, models.predict, models.evaluate):
    app.command(model_command)
app.command(data.noise)
app.command(sweeps.list_all, name="list")
app.command(App("data", help="Download, check and split datasets."))
for data_command in (data.check, data.split, data.fetch):
    app["data"].command(data_command)


def main() -> None:
    """Run the command line. The exit code is 2 for invalid input, and 1 for a failure or an interruption."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    configure_network_access()
    try:
        exit_code = app(exit_on_error=False, result_action="return_value")
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has closed the pipe
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        exit_code = 0
    except CycloptsError:  # already printed
        exit_code = 2
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        exit_code = 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("Interrupted. The same command goes on from here.", file=sys.stderr)
        exit_code = 1
    sys.exit(exit_code)
