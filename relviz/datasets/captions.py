"""Captioned photos (Flickr8k): a folder with `captions.tsv` (file, split, caption) and `images/`."""

from collections.abc import Iterator
from pathlib import Path

from relviz.datasets.caption_grammar import triplets
from relviz.errors import RelvizError
from relviz.tables import read_text


def caption_triplets(path: Path) -> Iterator[tuple[str, str, str, str, str]]:
    """(file, split, subject, predicate, object) for each triplet that can be parsed from `captions.tsv`."""
    for number, line in enumerate(read_text(path).splitlines()[1:], 2):
        if line.count("\t") < 2:
            raise RelvizError(f"Line {number} of {path.name} needs a file, a split and a caption, parted by tabs.")
        file, split, caption = line.split("\t", 2)
        for triplet in triplets(caption):
            yield file, split, *triplet
