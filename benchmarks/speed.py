"""Times of warm models against baselines that are timed in the same run."""

import multiprocessing
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import combinations
from pathlib import Path

import numpy as np
import psutil

import relviz
from benchmarks import reference
from relviz.boxes import union
from relviz.io.media import open_media
from relviz.pipeline import Detector
from relviz.views.exports import export

CLIPS = ("coffee", "cups", "dog", "juggle")
PHOTO = "laptop_on_desk.jpg"
VERBS = (
    "stroking, dodging, guarding, teasing, greeting, lifting, dropping, spinning, hiding, tapping, "
    "training, luring, shaking, wiping, balancing, rolling, sniffing, circling, nudging, imitating"
)


def timed(work: Callable[..., object], *arguments: object, **options: object) -> np.ndarray:
    """Seconds on the clock, and of CPU."""
    before = np.array([time.perf_counter(), time.process_time()])
    work(*arguments, **options)
    return np.array([time.perf_counter(), time.process_time()]) - before


def ratio(ours: np.ndarray, theirs: np.ndarray, form: str = "{:.2f}x") -> str:
    return f"{form} ({form} in CPU time)".format(*ours / theirs)


def clips(detector: Detector, data: Path, scratch: Path) -> Iterator[str]:
    """Analysis, scoring and overlay of 10 s clips at 720p."""
    paths = [data / "samples" / "videos" / f"{name}.mp4" for name in CLIPS]
    detector.score(detector.analyze(paths[0], end=2))
    rows, results = [], {}
    for path in paths:
        baseline = timed(reference.reencode, path, scratch / "again.mp4")
        analysing = timed(lambda path: results.update(analysis=detector.analyze(path)), path)
        scoring = timed(lambda: results.update(scene=detector.score(results["analysis"])))
        drawing = timed(export, results["scene"], "overlay", scratch / "overlay.mp4", path)
        rows.append((baseline, analysing, analysing + scoring + drawing))
        yield (
            f"{path.name}: analysis {analysing[0]:.2f} s, scoring {scoring[0]:.2f} s, overlay {drawing[0]:.2f} s, "
            f"re-encoding {baseline[0]:.2f} s: {ratio(rows[-1][2], baseline)}"
        )
    baseline, analysing, ours = np.sum(rows, axis=0)
    frames = sum(len(open_media(path).times) for path in paths)
    yield f"frames a second: {frames / ours[0]:.0f} with the overlay, {frames / analysing[0]:.0f} analysis alone"
    yield f"against re-encoding: {ratio(ours, baseline)}; floor 3x, goal 2x"
    plain = np.mean([_plain_frame(detector, path) for path in paths], axis=0)
    yield f"faster than the plain pipeline: {ratio(plain * frames, ours, '{:.0f}x')}; floor 50x, goal 100x"
    rescoring = timed(detector.score, results["analysis"], VERBS)
    yield f"20 new predicates, of the analysis: {ratio(rescoring, rows[-1][1], '{:.1%}')}; floor 5%, goal 1%"


def _plain_frame(detector: Detector, path: Path) -> np.ndarray:
    """The time of float32 detection at the published size, and of a crop for each sure object and each pair."""
    plain, picture = reference.exact(detector).perceiver, next(open_media(path).frames(5)).rgb()

    def look() -> None:
        found = plain.detector.detect([picture], pixels=reference.PUBLISHED_VIDEO_PIXELS)[0]
        boxes = found.boxes[found.scores > 0.9]
        plain.clip.embed_regions(picture, np.array([*boxes, *(union(*pair) for pair in combinations(boxes, 2))]))

    plain.detector.detect([picture], pixels=64 * 64)
    return timed(look)


def photo(detector: Detector, data: Path, scratch: Path) -> Iterator[str]:
    """From the file to the scene graph, the best of three."""
    path = data / "samples" / "photos" / PHOTO
    plain, pixels = reference.exact(detector).perceiver.detector, open_media(path).pixels
    ours = np.min([timed(lambda: detector.score(detector.analyze(path))) for _ in range(3)], axis=0)
    theirs = np.min([timed(plain.detect, [pixels], pixels=reference.PUBLISHED_PIXELS) for _ in range(3)], axis=0)
    yield f"{PHOTO}, {len(detector.analyze(path).tracks)} objects: {ours[0]:.2f} s"
    yield f"against one plain detector call: {ratio(ours, theirs)}; floor 1x, goal 0.5x"


def length(detector: Detector, data: Path, scratch: Path) -> Iterator[str]:
    """A clip, then the same clip ten times over, in a process that holds nothing else."""
    short = data / "samples" / "videos" / "dog.mp4"
    reference.repeat(short, scratch / "long.mp4", 10)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        options = {"device": str(detector.device), "backbone": detector.perceiver.clip.name}
        loading, (one, low), (ten, high) = pool.submit(_alone, options, [short, scratch / "long.mp4"], scratch).result()
    yield f"loading the models: {loading[0]:.1f} s"
    yield f"10 times the length: {ratio(ten, one, '{:.1f}x')}; floor 11x"
    yield f"peak memory: {low / 1e9:.2f} GB, then {high / 1e9:.2f} GB: {high / low:.2f}x; floor 1.3x and 3 GB"


def _alone(options: dict[str, str], paths: list[Path], scratch: Path) -> list:
    process, peak = psutil.Process(), [0]

    def watch() -> None:
        while True:
            peak[0] = max(peak[0], process.memory_info().rss)
            time.sleep(0.05)

    def run(path: Path) -> None:
        export(detector.score(detector.analyze(path)), "overlay", scratch / "overlay.mp4", path)

    threading.Thread(target=watch, daemon=True).start()
    loaded = []
    loading = timed(lambda: loaded.append(relviz.load(**options)))
    detector = loaded[0]
    detector.score(detector.analyze(paths[0], end=2))
    return [loading, *((timed(run, path), peak[0]) for path in paths)]
