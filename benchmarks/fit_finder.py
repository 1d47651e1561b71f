"""Fit `relviz.perception.candidates.WEIGHTS`: run `python -m benchmarks.fit_finder DATA`.

Visual Genome's tuning half gives clothes and parts. As many of V-COCO's training photos, whose boxes are complete, give
whole things and names that are absent.
"""

import random
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from relviz.backbones.prompted import coco_names
from relviz.backbones.runtime import choose_device
from relviz.io.media import open_media
from relviz.perception.candidates import candidates
from relviz.perception.finder import Finder
from relviz.research.datasets.coco_scenes import read_vcoco
from relviz.research.evaluation.objects import NAMES, labelled_photos, matches
from relviz.scene import Track


def photos(data: Path) -> Iterator[tuple[Path, tuple[Track, ...], list[str]]]:
    """Each photo with its true objects, and the names to type."""
    tuning, generator = labelled_photos(data / "visual_genome", "tuning"), random.Random(0)
    yield from ((path, scene.objects, NAMES) for path, scene in tuning)
    scenes = [(one.photo, one.example.analysis.tracks) for one in read_vcoco(data / "vcoco", "train") if one.photo]
    for path, tracks in generator.sample(scenes, len(tuning)):
        names = {*(track.label for track in tracks), *generator.sample(coco_names(), 12)} - {"person"}
        yield path, tracks, sorted(names)


def main(data: Path) -> None:
    finder, rows, hits = Finder(choose_device()), [], []
    finder.load()
    for path, truth, names in photos(data):
        view = finder.view(open_media(path).pixels)
        for one in candidates(view, finder.vocabulary, names, len(names)):
            found = Track(0, one.name, 1.0, np.zeros(1), one.region.box[None] * view.size)
            rows.append(np.r_[one.features, 1])
            hits.append(any(matches(true, found) for true in truth))
    signed = np.array(rows) * np.where(hits, 1, -1)[:, None]
    fit = minimize(lambda weights: np.logaddexp(0, -signed @ weights).sum(), np.zeros(signed.shape[1]))
    print(fit.x.round(2).tolist())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
