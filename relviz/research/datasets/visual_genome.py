"""Visual Genome (Krishna et al., IJCV 2017), from its official `relationships.json`."""

from collections import Counter
from pathlib import Path

from pydantic import AliasChoices, AliasPath, BaseModel, Field

from relviz.research.datasets.annotations import read_json
from relviz.research.datasets.photo_scenes import Region, photo_scene
from relviz.scene import SceneGraph
from relviz.scene_schema import Pixels

_LABELS, _PREDICATES, _TRAINING_SHARE = 150, 50, 0.7


class _Object(BaseModel):
    name: str = Field(validation_alias=AliasChoices("name", AliasPath("names", 0)))
    x: Pixels
    y: Pixels
    w: Pixels
    h: Pixels

    @property
    def region(self) -> Region:
        return self.name.strip().lower(), (self.x, self.y, self.x + self.w, self.y + self.h)


class _Triplet(BaseModel):
    subject: _Object
    predicate: str
    object: _Object


class _Photo(BaseModel):
    image_id: int
    relationships: list[_Triplet]

    def triplets(self) -> list[tuple[Region, str, Region]]:
        return [(t.subject.region, " ".join(t.predicate.lower().split()), t.object.region) for t in self.relationships]


class _Size(BaseModel):
    image_id: int = Field(validation_alias=AliasChoices("image_id", "id"))
    width: int
    height: int


def read_visual_genome(path: Path, split: str = "train") -> list[SceneGraph]:
    """The photos of a file, or of `split` ("train" or "test") in a folder, with sizes from any `image_data.json`.

    A folder's are in `relationships_<split>.json` or `relationships.json`. Of the latter, the first 70% are for
    training and the rest for testing, with only the training part's 150 commonest labels and 50 commonest predicates.
    """
    if path.is_dir():
        own = path / f"relationships_{split}.json"
        path = own if own.exists() else path / "relationships.json"
    listed = path.with_name("image_data.json")
    sizes = {s.image_id: (s.width, s.height) for s in read_json(listed, list[_Size])} if listed.exists() else {}
    photos = [(record.image_id, record.triplets()) for record in read_json(path, list[_Photo])]
    if path.name == "relationships.json":
        cut = round(len(photos) * _TRAINING_SHARE)
        training = [triplet for _, triplets in photos[:cut] for triplet in triplets]
        labels = dict(Counter(name for s, _, o in training for name in (s[0], o[0])).most_common(_LABELS))
        predicates = dict(Counter(predicate for _, predicate, _ in training if predicate).most_common(_PREDICATES))
        photos = [
            (image, [(s, p, o) for s, p, o in triplets if p in predicates and s[0] in labels and o[0] in labels])
            for image, triplets in (photos[:cut] if split == "train" else photos[cut:])
        ]
    return [photo_scene(f"{image}.jpg", sizes.get(image), triplets) for image, triplets in photos]
