"""The list beside a file that says what its class numbers mean."""

from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from pathlib import Path

from relviz.errors import RelvizError
from relviz.io.lists import read_classes
from relviz.io.tables import is_number, parse_number

LISTS = ("classes.txt", "obj.names", "_darknet.labels", "data.yaml", "data.yml", "dataset.yaml", "labels.txt")
"""What LabelImg, Label Studio, CVAT, Roboflow and Ultralytics call their lists."""


def class_namer(path: Path, lists: tuple[str, ...] = LISTS, first: int = 0) -> Callable[[str], str]:
    """What turns a class in the file at `path` into its name. A list's lines count from `first`.

    Without a list a number stays a number, and so does the -1 that stands for no class.
    """

    @cache
    def name(cell: str) -> str:
        if not is_number(cell) or parse_number(cell) < 0 or (found := next(lists_beside(path, lists), None)) is None:
            return cell
        classes = _classes(found, found.stat().st_mtime_ns, first)
        if (number := parse_number(cell)) not in classes:
            raise RelvizError(f"{path.name} has class {cell}, which the {found.name} beside it does not list.")
        return classes[int(number)]

    return name


def lists_beside(path: Path, lists: tuple[str, ...] = LISTS) -> Iterator[Path]:
    """The lists in the file's folder and, for a file in a data set's `labels` folder, up to that data set's root."""
    folders = path.absolute().parents[:3]
    in_data_set = any(folder.name == "labels" or folder.name.startswith("obj_") for folder in folders[:2])
    return (
        folder / name for folder in folders[: 3 if in_data_set else 1] for name in lists if (folder / name).is_file()
    )


@lru_cache(maxsize=8)
def _classes(path: Path, modified: int, first: int) -> dict[int, str]:
    """A video has a YOLO file for each frame, and they share one list."""
    return read_classes(path, first)
