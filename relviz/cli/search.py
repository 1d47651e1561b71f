"""`relviz search`: one ranked table over a folder of results."""

from __future__ import annotations

import json
import sys
from argparse import Namespace, _SubParsersAction
from pathlib import Path
from typing import TYPE_CHECKING

import relviz
from relviz.cli.options import (
    add_command,
    add_model_options,
    model_arguments,
    positive_count,
    printable,
    probability,
    progress_bar,
)
from relviz.errors import RelvizError
from relviz.io.files import replacing
from relviz.io.tables import csv_bytes, write_csv

if TYPE_CHECKING:
    from relviz.search.library import Answer

_COLUMNS = ("file", "subject", "predicate", "object", "score", "start", "end")


def register(commands: _SubParsersAction) -> None:
    summary = "ask a question of all the results in a folder"
    parser = add_command(commands, "search", summary, run)
    add = parser.add_argument
    add("results", metavar="RESULTS", help="the --out folder of `relviz detect`")
    add("question", nargs="+", metavar="QUESTION", help='such as "person holding cup"')
    add("--top", type=positive_count, metavar="N", help="only the N best hits")
    least = "the least score to report (default: %(default)s)"
    add("--min-score", type=probability, default=relviz.DEFAULT_MIN_SCORE, metavar="X", help=least)
    add("--json", action="store_true", help="print the hits as JSON")
    add("--csv", type=Path, metavar="FILE", help="also write them as a table")
    add("--clips", type=Path, metavar="DIR", help="also cut each out of its media, with only its relation drawn")
    add("--no-knowledge", action="store_true", help="score without the knowledge graph")
    add("--no-look", action="store_true", help="do not look through the media for nouns that the detector lacks")
    add_model_options(parser)


def run(args: Namespace) -> int:
    question = relviz.predicate_list(" ".join(args.question))
    library = relviz.open_library(args.results, **model_arguments(args))
    with progress_bar() as progress:
        answer = library.search(
            question,
            min_score=args.min_score,
            top=args.top,
            knowledge=not args.no_knowledge,
            look=not args.no_look,
            progress=progress,
        )
    records, failed = [hit.to_dict() for hit in answer.hits], False
    if args.csv:
        with replacing(args.csv.expanduser()) as scratch:
            scratch.write_bytes(csv_bytes(write_csv([_COLUMNS, *(record.values() for record in records)])))
    print(json.dumps(records, indent=1) if args.json else _table(answer), flush=True)
    for note in answer.notes:
        print(note, file=sys.stderr)
    for rank, hit in enumerate(answer.hits if args.clips else (), 1):
        try:
            print(f"Saved {printable(library.save_clip(hit, args.clips.expanduser(), rank))}", file=sys.stderr)
        except RelvizError as error:
            failed = True
            print(f"relviz: {error}", file=sys.stderr)
    return int(failed)


def _table(answer: Answer) -> str:
    rows = [
        (
            f"{hit.score:.2f}",
            printable(f"{hit.subject} {hit.predicate} {hit.object}"),
            f"{_clock(hit.start)}-{_clock(hit.end)}" if hit.end else "",
            printable(hit.file),
        )
        for hit in answer.hits
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True) if width) for row in rows]
    read = "; ".join(
        f"{one.subject or 'anything'} | {one.predicate} | {one.object or 'anything'}" for one in answer.readings
    )
    total = f"Hits: {answer.count:,}, in {answer.files:,} of {answer.searched:,} files"
    lasting = f", lasting {_clock(answer.seconds)}" if answer.seconds else ""
    return "\n".join([f"Read as: {read}", *map(str.rstrip, lines), f"{total}{lasting}."])


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"
