"""Search and teaching: the ranking, the time of a new question, the size of an analysis, and a made-up verb."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil

from benchmarks.speed import CLIPS, timed
from relviz.analysis import Analysis
from relviz.batch import Settings, detect_files, plan
from relviz.io.receipts import analysis_path, read_receipts, write_receipt
from relviz.pipeline import Detector
from relviz.research.datasets.actions import read_actions
from relviz.scene import DEFAULT_MIN_SCORE
from relviz.search.library import Library
from relviz.search.teaching import teach

NEW_QUESTIONS = ("person lifting cup", "person stroking horse", "person dodging", "nudging")
# Two verbs on the same objects, of which the first gets a made-up name.
RIVALS = [("feeding", "riding", "horse"), ("riding", "feeding", "horse"), ("reading", "writing in", "book")]
COMMAND = [sys.executable, "-m", "relviz"]


def questions(detector: Detector, data: Path, scratch: Path) -> Iterator[str]:
    photos = read_actions(data / "actions", "val")
    library = detected([photo.path for photo in photos], scratch / "actions", detector)
    truth = {photo.path: photo.triplets[0] for photo in photos}
    yield from precision(library, truth)
    yield from lessons(library, truth)
    for size in (1000, 10_000):
        yield from times(repeated(library, size, scratch / f"photos-{size}"), f"{size:,} photos", NEW_QUESTIONS)


def videos(detector: Detector, data: Path, scratch: Path) -> Iterator[str]:
    library = detected([data / f"samples/videos/{name}.mp4" for name in CLIPS], scratch / "clips", detector)
    paths = list(library.folder.rglob("*.npz"))
    minutes = sum(Analysis.load(path).media.duration for path in paths) / 60
    yield f"saved analyses: {sum(path.stat().st_size for path in paths) / 1e6 / minutes:.2f} MB a minute"
    hour = repeated(library, round(60 / minutes * len(paths)), scratch / "hour")
    yield from times(hour, "an hour of video", ("person lifting cup", "nudging"))


def start_up(detector: Detector, data: Path, scratch: Path) -> Iterator[str]:
    files, out = [photo.path for photo in read_actions(data / "actions", "val")][::5][:100], scratch / "hundred"
    analysing = timed(subprocess.run, [*COMMAND, "detect", *files, "--out", out], check=True, capture_output=True)
    searching = timed(subprocess.run, [*COMMAND, "search", out, NEW_QUESTIONS[0]], check=True, capture_output=True)
    yield f"100 photos: search {searching[0]:.1f} s, detect {analysing[0]:.1f} s, {searching[0] / analysing[0]:.1%}"


def detected(files: list[Path], folder: Path, detector: Detector) -> Library:
    models = {"device": str(detector.device), "backbone": detector.perceiver.clip.name}
    for outcome in detect_files(plan(files, folder), Settings(DEFAULT_MIN_SCORE, ["holding"], models=models)):
        if outcome.error:
            raise RuntimeError(outcome.error)
    return Library(folder, detector)


def repeated(library: Library, size: int, folder: Path) -> Library:
    """A library of `size` results, in which the given ones repeat."""
    for number, (name, receipt) in zip(range(size), cycle(read_receipts(library.folder).items())):
        kept, scene = analysis_path(folder, str(number), receipt.analysis), receipt.files["json"]
        kept.parent.mkdir(parents=True)
        shutil.copy(analysis_path(library.folder, name, receipt.analysis), kept)
        shutil.copy2(library.folder / scene.name, folder / f"{number}.json")
        write_receipt(folder, str(number), replace(receipt, files={"json": replace(scene, name=f"{number}.json")}))
    return replace(library, folder=folder)


def precision(library: Library, truth: dict[Path, tuple[str, str, str]]) -> Iterator[str]:
    """A photo has one label, so a true hit in a photo of another action counts as wrong."""
    shares = {}
    for triplet in sorted(set(truth.values())):
        if not library.detector.objects_for(question := " ".join(triplet)):
            files = list(dict.fromkeys(hit.file for hit in library.search(question, min_score=0, top=200).hits))
            shares[question] = sum(truth[file] == triplet for file in files[:10]) / 10
    yield f"precision at 10 photos, of {len(shares)} triplets with known objects: {np.mean(list(shares.values())):.1%}"
    yield ", ".join(f"{question} {share:.0%}" for question, share in shares.items())


def lessons(library: Library, truth: dict[Path, tuple[str, str, str]]) -> Iterator[str]:
    """The best hit of each photo is marked for ten photos of each verb, and judged for the others."""
    for verb, rival, noun in RIVALS:
        question = f"person zorping {noun}"
        best = {hit.file: hit for hit in library.search(question, min_score=0).hits[::-1]}
        files = {name: sorted(file for file in best if truth[file][1:] == (name, noun)) for name in (verb, rival)}
        marks = [library.mark(best[file], name == verb) for name in files for file in files[name][:10]]
        seconds = timed(teach, library.detector, marks)[0]
        taught = replace(library, detector=library.detector.with_model(teach(library.detector, marks).probes))
        found = {hit.file for hit in taught.search(question).hits}
        right = [(file in found) == (name == verb) for name in files for file in files[name][10:]]
        yield f"{verb} against {rival} a {noun}: {np.mean(right):.0%} of {len(right)} other photos, in {seconds:.2f} s"


def times(library: Library, what: str, asked: tuple[str, ...]) -> Iterator[str]:
    library.search("person holding", top=20)
    for question in asked:
        seconds, cpu = timed(library.search, question, top=20)
        memory = psutil.Process().memory_info().rss / 1e6
        yield f"{what}, “{question}”: {seconds:.2f} s ({cpu:.2f} s of CPU), {memory:,.0f} MB in memory"
