"""`relviz study`: create a blind rating study, hand out its links, and export and report its ratings."""

from __future__ import annotations

import json
import os
import sys
from argparse import ArgumentParser, Namespace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from relviz.cli.options import add_model_options, load_detector
from relviz.errors import RelvizError
from relviz.io.files import replacing
from relviz.io.lists import read_list
from relviz.language.lists import split_list

if TYPE_CHECKING:
    from relviz.study.library import Study


def register(commands: Any) -> None:
    parser = commands.add_parser("study", help="have people rate triplets blind, and report the result")
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    create = actions.add_parser("create", help="make a study from a folder of clips or photos")
    create.add_argument("folder", type=Path, metavar="FOLDER")
    create.add_argument("--name", help="what to call the study (default: the folder's name)")
    create.add_argument(
        "--system",
        action="append",
        metavar="[NAME=]SOURCE",
        help="once for each system: relviz, clip, another checkpoint, or a file or folder of predictions "
        "in relviz's JSON or VidVRD's format (default: relviz and clip)",
    )
    create.add_argument("--top", type=int, default=5, metavar="K", help="triplets of each system for each clip (5)")
    create.add_argument("--raters", default="3", help="how many people rate, or their names (3)")
    create.add_argument("--raters-per-item", type=int, metavar="N", help="how many of them rate each item (all)")
    create.add_argument("--clips", type=int, metavar="N", help="take a random sample of the folder")
    create.add_argument("--seed", type=int, default=0, help="fixes the sample, who rates what, and the orders (0)")
    _add_list(create, "predicates", "the predicates that every system is held to (default: each system's own)")
    _add_list(create, "novel", "the novel predicates, which are also rated for novelty")
    create.add_argument("--objects", metavar="LIST", help="names for the objects, as in `relviz detect`")
    add_model_options(create)
    create.set_defaults(run=_create)

    links = actions.add_parser("links", help="show each rater's private link and progress")
    links.add_argument("study", metavar="STUDY", help="a study's name")
    links.set_defaults(run=_links)
    address = f"http://127.0.0.1:{os.environ.get('GRADIO_SERVER_PORT', 7860)}"
    for action in (create, links):
        action.add_argument("--address", default=address, help=f"where raters reach the app ({address})")

    export = actions.add_parser("export", help="write the ratings, the report or the chart")
    export.add_argument("study", metavar="STUDY", help="a study's name")
    export.add_argument(
        "--out", type=Path, metavar="FILE", help="a .csv, .json, .html or .svg (default: print the CSV)"
    )
    export.set_defaults(run=_export)

    report = actions.add_parser("report", help="means, paired tests and agreement")
    report.add_argument("study", metavar="STUDY|FILE", help="a study's name, or a CSV of ratings")
    form = report.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print JSON in place of tables")
    form.add_argument("--html", type=Path, metavar="FILE", help="write a page with the bar chart in place of printing")
    report.set_defaults(run=_report)


def _add_list(parser: ArgumentParser, name: str, meaning: str) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument(f"--{name}", metavar="LIST", help=meaning)
    group.add_argument(f"--{name}-file", metavar="FILE", help="the same from a text file")


def _create(args: Namespace) -> int:
    from tqdm import tqdm

    from relviz.study.create import create_study
    from relviz.study.design import Plan, rater_names
    from relviz.study.library import Library
    from relviz.study.systems import DEFAULT_SYSTEMS, named

    plan = Plan(
        top=args.top,
        raters=rater_names(args.raters),
        raters_per_item=args.raters_per_item,
        clips=args.clips,
        seed=args.seed,
        predicates=read_list(args.predicates_file) if args.predicates_file else split_list(args.predicates),
        novel=read_list(args.novel_file) if args.novel_file else split_list(args.novel),
        objects=split_list(args.objects),
    )
    sources = named(map(_name_and_source, args.system or DEFAULT_SYSTEMS))
    name = args.name or args.folder.resolve().name
    with tqdm(total=1.0, bar_format="{percentage:3.0f}% {bar:30} {desc}", disable=None, leave=False) as bar:

        def progress(clip: str, done: float) -> None:
            bar.set_description_str(clip, refresh=False)
            bar.update(done - bar.n)

        study = create_study(Library(), name, args.folder, sources, plan, cache(lambda: load_detector(args)), progress)
    settings = study.store.settings
    for note in settings["notes"]:
        print(note, file=sys.stderr)
    print(
        f"Created the study {name} in {study.store.folder}: {settings['items']} items from {settings['clips']} clips, "
        f"{settings['shared_items']} of them shared between systems."
    )
    print("Start `relviz app` and send each rater their link.")
    return _print_links(study, args.address)


def _name_and_source(system: str) -> tuple[str, str]:
    name, equals, source = system.partition("=")
    return (name, source) if equals and not Path(system).exists() else ("", system)


def _links(args: Namespace) -> int:
    return _print_links(_open(args.study), args.address)


def _print_links(study: Study, address: str) -> int:
    for rater in study.store.raters():
        link = f"{address.rstrip('/')}/study/rate/{rater['token']}"
        print(f"{rater['name']}\t{rater['answered']} of {rater['assigned']}\t{link}")
    return 0


def _export(args: Namespace) -> int:
    from relviz.study.exports import KINDS, export

    kind = args.out.suffix[1:].lower() if args.out else "csv"
    if kind not in KINDS:
        raise RelvizError(f"{args.out.name} must end in one of {', '.join(f'.{kind}' for kind in KINDS)}.")
    text = export(_open(args.study), kind)
    if args.out:
        _write(args.out, text)
    else:
        sys.stdout.buffer.write(text.encode())
    return 0


def _report(args: Namespace) -> int:
    from relviz.study import rendering
    from relviz.study.ratings import ratings_of, read_csv
    from relviz.study.report import report

    path = Path(args.study)
    if path.is_file() or path.suffix.lower() in (".csv", ".tsv"):
        ratings, settings = read_csv(path), None
    else:
        store = _open(args.study).store
        ratings, settings = ratings_of(store.items()), store.settings
    results = report(ratings)
    if args.html:
        _write(args.html, rendering.as_html(results, path.name, settings))
    else:
        print(json.dumps(results, allow_nan=False, indent=1) if args.json else rendering.as_text(results))
    return 0


def _open(name: str) -> Study:
    from relviz.study.library import Library

    return Library().open(name)


def _write(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(text.encode())
