"""Captioned photos (Flickr8k): a folder with `captions.tsv` (file, split, caption) and `images/`."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from relviz.errors import RelvizError
from relviz.io.tables import read_text
from relviz.research.datasets.caption_grammar import class_names, triplets
from relviz.research.datasets.grounding import DescribedPhoto


def caption_triplets(path: Path) -> Iterator[tuple[str, str, str, str, str]]:
    """(file, split, subject, predicate, object) for each triplet that can be parsed from `captions.tsv`."""
    for number, line in enumerate(read_text(path).splitlines()[1:], 2):
        if line.count("\t") < 2:
            raise RelvizError(f"Line {number} of {path.name} needs a file, a split and a caption, parted by tabs.")
        file, split, caption = line.split("\t", 2)
        for triplet in triplets(caption):
            yield file, split, *triplet


def read_captions(folder: Path, split: str, classes: Collection[str]) -> list[DescribedPhoto]:
    """The photos that are at hand and have a triplet whose object is one of a detector's `classes`."""
    found: dict[Path, dict[tuple[str, str, str], None]] = defaultdict(dict)
    for file, part, subject, predicate, object_ in caption_triplets(folder / "captions.tsv"):
        if part == split and class_names(object_).intersection(classes):
            found[folder / "images" / file][subject, predicate, object_] = None
    return [DescribedPhoto(path, tuple(described)) for path, described in found.items() if path.exists()]
