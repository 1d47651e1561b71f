"""`relviz teach`: a checkpoint from triplets that were marked right or wrong."""

import sys
from argparse import Namespace, _SubParsersAction
from functools import partial
from itertools import chain
from pathlib import Path

import relviz
from relviz.cli.options import add_command, add_model_options, model_arguments, printable
from relviz.errors import RelvizError


def register(commands: _SubParsersAction) -> None:
    summary = "teach predicates from triplets that were marked right or wrong"
    parser = add_command(commands, "teach", summary, run)
    add = parser.add_argument
    add("folders", nargs="*", type=Path, metavar="DIR", help='scene graphs in which some relations have a "verdict"')
    add("--study", action="append", default=[], metavar="NAME", help="also learn from this study's ratings")
    add("--out", required=True, type=Path, metavar="CHECKPOINT", help="the folder to write, for --checkpoint")
    add_model_options(parser)


def run(args: Namespace) -> int:
    folders, out = [folder.expanduser().resolve() for folder in args.folders], args.out.expanduser()
    if not folders and not args.study:
        raise RelvizError("Give a folder of scene graphs with verdicts, or --study NAME.")
    for folder in folders:
        if not folder.is_dir():
            raise RelvizError(f"{folder} is not a folder.")
    if any(Path(name).resolve() == out.resolve() for name in args.checkpoint):
        raise RelvizError("What is taught adds to each --checkpoint, so it cannot replace one: choose another --out.")

    from relviz.search.marks import marks_in, marks_of_study
    from relviz.search.teaching import check_vacant, teach
    from relviz.study.catalog import Catalog

    check_vacant(out)
    studies = [Catalog().open(name) for name in args.study]
    detector, tell = relviz.load(**model_arguments(args), lazy=True), partial(print, file=sys.stderr)
    marks = [marks_in(folder, detector, tell) for folder in folders]
    lesson = teach(detector, chain(*marks, *(marks_of_study(study, detector, tell) for study in studies)))
    lesson.save(out)
    for predicate, right, wrong, before, after in lesson.accuracies:
        taught = "not measured after, which needs two files" if after is None else f"{after:.0%} after, cross-validated"
        print(f"{printable(predicate)}: {right} right and {wrong} wrong; accuracy {before:.0%} before, {taught}.")
    for note in lesson.notes:
        print(note)
    print(f"Saved. Use it with --checkpoint {printable(out)}")
    return 0
