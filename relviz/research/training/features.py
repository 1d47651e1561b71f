"""The feature cache: analyses of training media, kept on disk so that pixels are read once."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np

from relviz.analysis import Analysis, Camera, Features
from relviz.io.files import cache_folder, replacing
from relviz.scene import Array, SceneGraph

_VERSION = 2


def cached(media: Path, settings: str, analyze: Callable[[], Analysis]) -> Analysis:
    """What `analyze` returns, computed once for these bytes of `media` and these `settings`."""
    with media.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(f"{_VERSION} {settings}".encode())
    path = cache_folder() / "features" / f"{digest.hexdigest()}.npz"
    if not path.exists():
        arrays = _arrays(analyze())
        with replacing(path) as scratch:
            np.savez(scratch, allow_pickle=False, **arrays)
    with np.load(path) as stored:
        return _analysis(dict(stored))


def _arrays(analysis: Analysis) -> dict[str, Array]:
    regions = [([track], features) for track, features in analysis.object_embeddings.items()]
    regions += [(list(pair), features) for pair, features in analysis.union_embeddings.items()]
    arrays = {
        "scene": np.array(SceneGraph(analysis.media, analysis.tracks, ()).to_json().encode()),
        "about": np.array(json.dumps([analysis.backbone, [ids for ids, _ in regions]], default=int)),
    }
    for index, (_, features) in enumerate(regions):
        arrays |= {f"times{index}": features.times, f"vectors{index}": features.vectors}
    if analysis.camera:
        arrays |= {"camera_times": analysis.camera.times, "camera_moves": analysis.camera.moves}
    return arrays


def _analysis(arrays: dict[str, Array]) -> Analysis:
    scene = SceneGraph.from_json(arrays["scene"].item())
    backbone, regions = json.loads(arrays["about"].item())
    features = [(ids, Features(arrays[f"times{at}"], arrays[f"vectors{at}"])) for at, ids in enumerate(regions)]
    return Analysis(
        scene.media,
        scene.objects,
        backbone,
        object_embeddings={ids[0]: found for ids, found in features if len(ids) == 1},
        union_embeddings={(ids[0], ids[1]): found for ids, found in features if len(ids) == 2},
        camera=Camera(arrays["camera_times"], arrays["camera_moves"]) if "camera_times" in arrays else None,
    )
