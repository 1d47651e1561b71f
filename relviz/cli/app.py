"""`relviz app`: the web app."""

import os
import time
from argparse import Namespace, _SubParsersAction
from pathlib import Path

from relviz.cli.options import add_command, add_model_options, load_detector
from relviz.errors import RelvizError
from relviz.io.files import ASSETS, shipped_checkpoints


def register(commands: _SubParsersAction) -> None:
    parser = add_command(commands, "app", "start the web app", run)
    parser.add_argument("--examples", type=Path, default=ASSETS, metavar="DIR", help="a folder of media to pick from")
    library = "the --out folder of `relviz detect`, whose media every visitor can then search and see"
    parser.add_argument("--library", type=Path, metavar="RESULTS", help=library)
    parser.add_argument("--host", help="the address to listen on (default: GRADIO_SERVER_NAME, or 127.0.0.1)")
    parser.add_argument("--port", type=int, help="the port (default: GRADIO_SERVER_PORT, or the first free from 7860)")
    parser.add_argument(
        "--offer",
        action="append",
        default=[],
        metavar="NAME",
        help="a checkpoint that visitors may choose besides the shipped ones: a folder or a Hub repository "
        "(also RELVIZ_CHECKPOINTS, with commas between)",
    )
    add_model_options(parser)


def run(args: Namespace) -> int:
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

    from relviz.io.media import media_files
    from relviz.search.results import library_results
    from relviz.study.web import owner_notice
    from relviz.ui.engine import Engine
    from relviz.ui.server import serving

    examples = media_files(args.examples)
    if not examples:
        raise RelvizError(f"{args.examples} is not a folder with photos or videos in it.")
    if args.library:
        library_results(args.library.expanduser())
    named = filter(None, map(str.strip, os.environ.get("RELVIZ_CHECKPOINTS", "").split(",")))
    offered = [*shipped_checkpoints(), "clip", *args.offer, *named]
    with serving(Engine(lambda: load_detector(args), offered), examples, args.host, args.port, args.library) as url:
        if args.library:
            print(f"The library is at {url}/library, open to everyone who can reach that address.")
        print(f"relviz is running at {url} (Ctrl+C stops it)\n{owner_notice(url)}", flush=True)
        while True:
            time.sleep(3600)
