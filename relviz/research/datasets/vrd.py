"""Stanford VRD (Lu et al., ECCV 2016), in its official JSON format."""

from pathlib import Path

from pydantic import BaseModel, NonNegativeInt

from relviz.errors import RelvizError
from relviz.research.datasets.annotations import read_json
from relviz.research.datasets.photo_scenes import Region, photo_scene
from relviz.scene import SceneGraph
from relviz.scene_schema import Pixels


class _Object(BaseModel):
    category: NonNegativeInt
    bbox: tuple[Pixels, Pixels, Pixels, Pixels]


class _Triplet(BaseModel):
    subject: _Object
    predicate: NonNegativeInt
    object: _Object


class _Size(BaseModel):
    width: int
    height: int


def read_predicates(folder: Path) -> list[str]:
    return read_json(folder / "predicates.json", list[str])


def read_labels(folder: Path) -> list[str]:
    return read_json(folder / "objects.json", list[str])


def read_vrd(folder: Path, split: str) -> list[SceneGraph]:
    """The photos of `split`, "train" or "test". A triplet that was annotated twice is there twice."""
    labels, predicates = read_labels(folder), read_predicates(folder)
    path = folder / f"annotations_{split}.json"
    sizes = _sizes(folder / f"{split}_image_metadata.json")

    def region(item: _Object) -> Region:
        top, bottom, left, right = item.bbox
        return labels[item.category], (left, top, right, bottom)

    try:
        return [
            photo_scene(
                name, sizes.get(name), ((region(t.subject), predicates[t.predicate], region(t.object)) for t in items)
            )
            for name, items in read_json(path, dict[str, list[_Triplet]]).items()
        ]
    except IndexError as error:
        raise RelvizError(f"{path.name} uses a class that objects.json or predicates.json does not list.") from error


def _sizes(path: Path) -> dict[str, tuple[int, int]]:
    sizes = read_json(path, dict[str, _Size]) if path.exists() else {}
    return {name: (size.width, size.height) for name, size in sizes.items()}
