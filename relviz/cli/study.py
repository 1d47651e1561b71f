"""`relviz study`: create a blind rating study, hand out its links, and export and report its ratings."""

from __future__ import annotations

import json
import os
import sys
from argparse import ArgumentParser, Namespace, _SubParsersAction
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from relviz.cli.options import add_model_options, load_detector, progress_bar
from relviz.errors import RelvizError
from relviz.io.files import replacing
from relviz.io.lists import read_list
from relviz.language.lists import split_list
from relviz.study.wording import counted

if TYPE_CHECKING:
    from relviz.study.study import Study


def register(commands: _SubParsersAction) -> None:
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
    create.add_argument("--raters", default="3", help="how many people rate, or their names with commas between (3)")
    create.add_argument("--raters-per-item", type=int, metavar="N", help="how many of them rate each item (all)")
    create.add_argument("--clips", type=int, metavar="N", help="take a random sample of the folder")
    create.add_argument("--seed", type=int, default=0, help="fixes the sample, who rates what, and the orders (0)")
    _add_list(create, "predicates", "the predicates that every system is held to (default: each system's own)")
    _add_list(create, "novel", "the novel predicates, which are also rated for novelty")
    create.add_argument("--objects", metavar="LIST", help="names for the objects, as in `relviz detect`")
    add_model_options(create)
    create.set_defaults(run=_create)

    links = _add_action(actions, "links", "show each rater's private link and progress", _links)
    add_rater = _add_action(actions, "add-rater", "add a rater, and show their link", _add_rater)
    replace_link = _add_action(actions, "replace-link", "give a rater a new link, and end the old one", _replace_link)
    for action in (add_rater, replace_link):
        action.add_argument("rater", metavar="RATER", help="the rater's name")
    address = f"http://127.0.0.1:{os.environ.get('GRADIO_SERVER_PORT', 7860)}"
    for action in (create, links, add_rater, replace_link):
        action.add_argument("--address", default=address, help=f"where raters reach the app ({address})")

    export = _add_action(actions, "export", "write the ratings, the report or the chart", _export)
    export.add_argument(
        "--out", type=Path, metavar="FILE", help="a .csv, .json, .html or .svg (default: print the CSV)"
    )

    report = actions.add_parser("report", help="means, paired tests and agreement")
    report.add_argument("study", metavar="STUDY|FILE", help="a study's name, or a CSV of ratings")
    form = report.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print JSON in place of tables")
    form.add_argument("--html", type=Path, metavar="FILE", help="write a page with the bar chart in place of printing")
    report.set_defaults(run=_report)

    delete = _add_action(actions, "delete", "delete a study with all its ratings", _delete)
    delete.add_argument("--yes", action="store_true", help="do not ask first")


def _add_action(actions: _SubParsersAction, name: str, meaning: str, run: Callable[[Namespace], int]) -> ArgumentParser:
    action = actions.add_parser(name, help=meaning)
    action.add_argument("study", metavar="STUDY", help="a study's name")
    action.set_defaults(run=run)
    return action


def _add_list(parser: ArgumentParser, name: str, meaning: str) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument(f"--{name}", metavar="LIST", help=meaning)
    group.add_argument(f"--{name}-file", metavar="FILE", help="the same from a text file")


def _create(args: Namespace) -> int:
    from relviz.study.catalog import Catalog
    from relviz.study.create import create_study
    from relviz.study.design import Plan, describe_raters, rater_names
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
    print(describe_raters(plan.raters), flush=True)
    with progress_bar() as progress:
        study = create_study(Catalog(), name, args.folder, sources, plan, cache(lambda: load_detector(args)), progress)
    settings = study.store.settings
    _print_notes(study)
    print(
        f"Created the study {name} in {study.store.folder}: {counted(settings['items'], 'item')} from "
        f"{counted(settings['clips'], 'clip')}, with {settings['shared_items']} shared between systems."
    )
    print("Start `relviz app` and send each rater their link.")
    return _print_links(study, args.address)


def _name_and_source(system: str) -> tuple[str, str]:
    name, equals, source = system.partition("=")
    return (name, source) if equals and not Path(system).exists() else ("", system)


def _links(args: Namespace) -> int:
    study = _open(args.study)
    _print_notes(study)
    return _print_links(study, args.address)


def _add_rater(args: Namespace) -> int:
    study = _open(args.study)
    return _print_links(study, args.address, study.add_rater(args.rater))


def _replace_link(args: Namespace) -> int:
    study = _open(args.study)
    return _print_links(study, args.address, study.replace_link(args.rater))


def _print_notes(study: Study) -> None:
    for note in study.store.settings["notes"]:
        print(note, file=sys.stderr)


def _print_links(study: Study, address: str, only_token: str | None = None) -> int:
    for rater in study.store.raters():
        if only_token in (None, rater["token"]):
            link = f"{address.rstrip('/')}/study/rate/{rater['token']}"
            print(f"{rater['name']}\t{rater['answered']} of {rater['assigned']}\t{link}")
    return 0


def _delete(args: Namespace) -> int:
    from relviz.study.catalog import Catalog

    catalog = Catalog()
    catalog.check_exists(args.study)
    if not args.yes:
        if not sys.stdin.isatty():
            raise RelvizError(f"Deleting {args.study} deletes all its ratings: add --yes to confirm.")
        print(f"Delete {args.study} and all its ratings for good? Type its name to confirm: ", end="", flush=True)
        if sys.stdin.readline().strip() != args.study:
            raise RelvizError("Nothing was deleted.")
    catalog.delete(args.study)
    print(f"Deleted the study {args.study}.")
    return 0


def _export(args: Namespace) -> int:
    from relviz.study.exports import KINDS, export, export_file

    kind = args.out.suffix[1:].lower() if args.out else "csv"
    if kind not in KINDS:
        raise RelvizError(f"{args.out.name} must end in one of {', '.join(f'.{kind}' for kind in KINDS)}.")
    study = _open(args.study)
    if args.out:
        _write(args.out, export_file(study, kind))
    else:
        sys.stdout.buffer.write(export(study, kind).encode())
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
        _write(args.html, rendering.as_html(results, path.name, settings).encode())
    else:
        print(json.dumps(results, allow_nan=False, indent=1) if args.json else rendering.as_text(results))
    return 0


def _open(name: str) -> Study:
    from relviz.study.catalog import Catalog

    return Catalog().open(name)


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)
