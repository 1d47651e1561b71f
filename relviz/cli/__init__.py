"""The `relviz` command. Each module here is one sub-command, and imports the models only when it runs."""

import argparse
import atexit
import gc
import io
import signal
import sys
from collections.abc import Sequence

from relviz.cli import app, check, detect, evaluate, graph, search, study, teach, train
from relviz.errors import RelvizError


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="relviz", description="Who does what to whom, in videos and photos.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (app, detect, search, teach, check, train, evaluate, graph, study):
        command.register(commands)
    args = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A console that lacks a name's script must not end the run.
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that uploads and unfinished files are deleted.
    _collect_garbage_less()
    try:
        return args.run(args)
    except BrokenPipeError:  # Whoever read the output, such as `head`, has had enough.
        return 1
    except (RelvizError, OSError) as error:
        message = f"{error.filename}: {error.strerror}." if isinstance(error, OSError) and error.filename else error
        print(f"relviz: {message}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _collect_garbage_less() -> None:
    """Each full collection walks all of PyTorch's objects: several times while it is imported, and again at exit."""
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 100)
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # transformers imports it, and it would report its frozen objects as leaks.
        gc.freeze()
