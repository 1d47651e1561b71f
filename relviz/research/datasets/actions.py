"""Photos of one action each (Stanford 40): a folder with `labels.tsv` and `images/`."""

from pathlib import Path

from relviz.errors import RelvizError
from relviz.io.tables import read_table
from relviz.research.datasets.grounding import DescribedPhoto

_COLUMNS = ("file", "split", "subject", "predicate", "object", "subject_box")


def read_actions(folder: Path, split: str) -> list[DescribedPhoto]:
    path = folder / "labels.tsv"
    header, *rows = read_table(path) or [[]]
    photos = []
    for number, row in enumerate(rows, 2):
        try:
            cells = dict(zip(map(str.lower, header), row, strict=False))
            file, part, subject, predicate, object_, corners = (cells[column] for column in _COLUMNS)
            x1, y1, x2, y2 = map(float, corners.split(","))
        except (KeyError, ValueError) as error:
            raise RelvizError(f"Row {number} of {path.name} needs {', '.join(_COLUMNS)} (as x1,y1,x2,y2).") from error
        if part == split:
            photos.append(DescribedPhoto(folder / "images" / file, ((subject, predicate, object_),), (x1, y1, x2, y2)))
    if not photos:
        raise RelvizError(f"{path.name} lists no photo of the {split} split.")
    return photos
