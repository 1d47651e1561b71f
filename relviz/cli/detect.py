"""`relviz detect`: a scene graph for each photo and video."""

import re
import sys
from argparse import ArgumentTypeError, Namespace, _SubParsersAction
from pathlib import Path
from typing import Any

import relviz
from relviz.cli.options import add_command, add_model_options, model_arguments, positive_count, printable, probability
from relviz.errors import RelvizError
from relviz.io.clock import seconds
from relviz.io.files import shipped_checkpoints
from relviz.io.lists import read_list
from relviz.language.lists import name_list, predicate_list

# Those of `views.exports.KINDS`, which takes too long to import for `--help`.
_EXPORTS = ("json", "csv", "graphml", "coco", "mot", "vtt", "eaf", "html", "overlay")


def register(commands: _SubParsersAction) -> None:
    summary = "write a scene graph for each photo and video"
    parser = add_command(commands, "detect", summary, run)
    add = parser.add_argument
    add("inputs", nargs="+", type=_path, metavar="INPUT", help="a photo, a video or a folder of them")
    add("--out", required=True, type=_path, metavar="DIR", help="where the results go; a second run resumes")
    typed = parser.add_mutually_exclusive_group().add_argument
    typed("--predicates", action="append", metavar="LIST", help='relations to look for, such as "riding, next to"')
    typed("--predicates-file", type=_path, metavar="FILE", help="the same from a text file")
    add("--objects", action="append", metavar="LIST", help='things to find that the detector lacks: "kettle, helmet"')
    add("--more-objects", action="store_true", help="also look for a built-in list of everyday things, which is slower")
    add(
        "--min-score",
        type=probability,
        default=relviz.DEFAULT_MIN_SCORE,
        metavar="X",
        help="the least score to report; 0 keeps every triplet (default: %(default)s)",
    )
    add("--top", type=positive_count, metavar="N", help="report only the N best triplets of each file")
    add("--no-knowledge", action="store_true", help="score without the knowledge graph")
    add(
        "--tracks", type=_path, metavar="PATH", help="your own boxes in place of detection: a file, or a folder of them"
    )
    add("--start", type=_seconds, metavar="TIME", help="skip videos up to this time, such as 12.5 or 1:30")
    add("--end", type=_seconds, metavar="TIME", help="and stop at this one")
    add("--overlay", action="store_true", help="also draw the result on the media, as MP4 or PNG")
    add(
        "--export",
        type=_kinds,
        action="extend",
        default=[],
        metavar="KINDS",
        help="also write any of csv, graphml, coco, mot, vtt, eaf and html",
    )
    add("--ray", metavar="ADDRESS", help='share the files among a Ray cluster: its address, "auto" or "local"')
    add_model_options(parser)


def run(args: Namespace) -> int:
    from tqdm import tqdm

    from relviz.batch import Settings, detect_files, plan
    from relviz.io.box_files import serves_many

    if args.end is not None and args.end <= (args.start or 0):
        raise RelvizError("--end must come after --start.")
    settings = Settings(
        args.min_score,
        predicate_list(read_list(args.predicates_file) if args.predicates_file else args.predicates),
        name_list(args.objects),
        args.top,
        not args.no_knowledge,
        args.tracks and args.tracks.resolve(),
        args.start,
        args.end,
        {key: _with_absolute_paths(value) for key, value in model_arguments(args).items()},
        more_objects=args.more_objects,
    )
    outputs = plan(args.inputs, args.out, args.tracks)
    if args.tracks and not serves_many(args.tracks) and len(outputs) > 1:
        raise RelvizError(f"{args.tracks.name} holds the boxes of one file, but there are {len(outputs)} inputs.")

    failed = skipped = 0
    with tqdm(total=len(outputs), unit="file", disable=None, leave=False) as bar:

        def progress(stage: str, done: float) -> None:
            bar.set_postfix_str(f"{stage} {done:.0%}", refresh=False)
            bar.update(0)

        def on_device(device: str) -> None:
            bar.write(f"Running the models on {device}.", sys.stderr)

        exports = [*args.export, "overlay"] if args.overlay else args.export
        outcomes = detect_files(outputs, settings, exports, ray=args.ray, progress=progress, on_device=on_device)
        for count, outcome in enumerate(outcomes, 1):
            failed, skipped = failed + bool(outcome.error), skipped + outcome.skipped
            source, result = printable(outcome.output.source), printable(outcome.output.folder / outcome.result)
            if outcome.error:
                bar.write(
                    f"relviz: {source}: {outcome.error.removeprefix(f'{outcome.output.source.name} ')}", sys.stderr
                )
            elif outcome.notes or not outcome.skipped:
                bar.write(f"[{count}/{len(outputs)}] {source} -> {result}")
            for note in outcome.notes:
                bar.write(f"    {note}")
            bar.update()
    if skipped or len(outputs) > 1:
        print(f"{len(outputs) - failed - skipped} done, {skipped} up to date, {failed} failed.")
    return int(failed > 0)


def _with_absolute_paths(value: Any) -> Any:
    """Ray's workers run in other folders. A value that names a device or a shipped checkpoint is no path."""
    if isinstance(value, list):
        return [_with_absolute_paths(item) for item in value]
    named = value in (None, "cpu", "cuda", "mps", "clip", *shipped_checkpoints())
    return value if named or not Path(value).exists() else str(Path(value).resolve())


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _seconds(text: str) -> float | None:
    try:
        return seconds(text)
    except RelvizError as error:
        raise ArgumentTypeError(str(error)) from error


def _kinds(text: str) -> list[str]:
    kinds = re.findall(r"[^\s,;]+", text.lower())
    if not kinds or not set(kinds) <= set(_EXPORTS):
        raise ArgumentTypeError(f"{text!r} is not a list of {', '.join(_EXPORTS)}")
    return kinds
