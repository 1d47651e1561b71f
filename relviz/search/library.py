"""One question over all the results in a folder."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from relviz.analysis import Analysis, Progress
from relviz.errors import RelvizError
from relviz.language.phrases import plain
from relviz.limits import MAX_HITS
from relviz.pipeline import Detector, Names
from relviz.scene import DEFAULT_MIN_SCORE, Reading, Relation, SceneGraph, check_filter
from relviz.scoring.queries import Query
from relviz.scoring.scene_graphs import best_photo_relations, best_relations
from relviz.search.results import Contents, Result, results_in
from relviz.search.teaching import Mark
from relviz.views.exports import around, export, suffix

_PHOTOS_AT_ONCE = 128
_NAMED_IN_A_NOTE = 3


@dataclass(frozen=True)
class Hit:
    """A triplet in the photo or video at `file`. `subject` and `object` are labels, and `relation` has their ids.

    `names` are the objects that were looked for to find it.
    """

    file: Path
    subject: str
    predicate: str
    object: str
    score: float
    start: float
    end: float
    relation: Relation = field(repr=False)
    result: Result = field(repr=False, compare=False)
    names: tuple[str, ...] = field(default=(), repr=False)

    def to_dict(self) -> dict[str, Any]:
        triplet = {"file": str(self.file), "subject": self.subject, "predicate": self.predicate, "object": self.object}
        return triplet | {"score": float(f"{self.score:.5g}"), "start": round(self.start, 3), "end": round(self.end, 3)}


@dataclass(frozen=True)
class Answer:
    """The best `hits`, best first, among the `searched` files.

    `count` hits in `files` files reach the least score, and at least one holds for `seconds` in all.
    """

    hits: tuple[Hit, ...]
    readings: tuple[Reading, ...]
    notes: tuple[str, ...]
    searched: int
    count: int
    files: int
    seconds: float


@dataclass(frozen=True)
class Library:
    """The `--out` folder of `relviz detect`. It is read anew for each question, and can be shared between threads."""

    folder: Path
    detector: Detector

    def search(
        self,
        question: Names,
        *,
        min_score: float = DEFAULT_MIN_SCORE,
        top: int | None = None,
        knowledge: bool = True,
        look: bool = True,
        progress: Progress | None = None,
    ) -> Answer:
        """Score the kept analyses as `Detector.score` would. A file that cannot be searched is named in the notes.

        A noun that the detector has no class for is looked for in the media, once, unless `look` is false.
        """
        check_filter(min_score, top)
        query, progress = self.detector.read(question), progress or (lambda stage, done: None)
        if query is None:
            raise RelvizError("Type a question, such as “person holding cup”.")
        notes = [*query.notes, *self.detector.scorer("image").notes]
        results = results_in(self.folder, notes.append)
        if not results:
            raise RelvizError(f"{self.folder} holds no results: give the `--out` folder of `relviz detect`.")
        problems: dict[Result, str] = {}
        contents = dict(self._contents(results, problems, progress))
        chosen = self._analyses(query, contents, look, problems, notes, progress)

        best: list[Hit] = []
        kept, count, files, seconds = min(top or MAX_HITS, MAX_HITS), 0, 0, 0.0
        for hits in self._hits(chosen, query, min_score, knowledge, progress):
            sure = [hit for hit in hits if hit.score >= min_score]
            count, files, seconds = count + len(sure), files + bool(sure), seconds + _covered(sure)
            best += sure or hits[:1]
            if len(best) > 2 * kept:
                best = _ranked(best, kept)
        best = _ranked(best, kept)

        labels = sorted({label for found in contents.values() for label in found.labels})
        notes += query.notes_on(labels)
        if best and not count:
            miss = best[0]
            triplet = f"{miss.subject} {miss.predicate} {miss.object} ({miss.score:.2f})"
            notes.append(f"Nothing was found; the nearest miss is {triplet} in {miss.file.name}.")
        elif not count:
            notes.append("No file has two objects of these kinds in view together.")
        elif count > MAX_HITS and kept == MAX_HITS:
            notes.append(f"Only the best {MAX_HITS:,} hits are kept.")
        if moved := [result.source for result in contents if result.has_moved and result not in problems]:
            notes.append(f"Moved or gone, and searched all the same: {_some(moved)}. `relviz detect` follows a move.")
        notes += [f"{result.path.name} was passed over. {problem}" for result, problem in problems.items()]
        hits = [hit for hit in best if hit.score >= min_score]
        return Answer(tuple(hits), query.readings, tuple(notes), len(results) - len(problems), count, files, seconds)

    def analysis(self, hit: Hit) -> Analysis:
        """What the hit was scored from. It has the objects' thumbnails."""
        return hit.result.analysis(self.detector, hit.names)

    def scene(self, hit: Hit) -> SceneGraph:
        """The hit alone, with its two objects."""
        analysis = self.analysis(hit)
        return SceneGraph(analysis.media, analysis.tracks, ()).only(hit.relation)

    def mark(self, hit: Hit, verdict: bool) -> Mark:
        """The hit as a right or a wrong example, for `teach`."""
        return Mark(self.analysis(hit), replace(hit.relation, verdict=verdict), str(hit.file))

    def save_clip(self, hit: Hit, folder: Path, rank: int = 1) -> Path:
        """Cut the hit out of its media, with only its relation drawn. The file gets a name that no other has."""
        if hit.result.has_moved:
            raise RelvizError(f"{hit.file} has moved or is gone, so no clip can be cut from it.")
        scene = self.scene(hit)
        words = "-".join(plain(f"{hit.file.stem[:30]} {hit.subject} {hit.predicate} {hit.object}")[:60].split())
        ending, path, copy = suffix(scene, "overlay").removeprefix(".overlay"), None, 1
        while path is None or path.exists():
            path, copy = folder / f"{rank:03}-{words}{f'-{copy}' * (copy > 1)}{ending}", copy + 1
        start, end = around(scene, hit.relation)
        export(scene, "overlay", path, hit.file, start=start, end=end)
        return path

    def _contents(
        self, results: Sequence[Result], problems: dict[Result, str], progress: Progress
    ) -> Iterator[tuple[Result, Contents]]:
        for done, result in enumerate(results):
            progress("Reading the library", done / len(results))
            with _noting(result, problems):
                result.check()
                yield result, result.contents(self.detector)

    def _analyses(
        self,
        query: Query,
        contents: dict[Result, Contents],
        look: bool,
        problems: dict[Result, str],
        notes: list[str],
        progress: Progress,
    ) -> Iterator[tuple[Result, tuple[str, ...], Analysis]]:
        """The analyses that may hold an answer, one at a time, each with the names that were looked for in it."""
        lacking, may_hold = cache(query.lacking), cache(query.may_hold)
        # Where the boxes were given, nothing says what was looked for: a label anywhere in the library counts.
        anywhere = frozenset().union(*(part for found in set(contents.values()) for part in found))
        if look and lacking(anywhere) and not any(found.looked_for for found in contents.values()):
            anywhere |= set(self.detector.perceiver.detector.classes)
        unsought: set[str] = set()
        for done, (result, found) in enumerate(contents.items()):
            names = tuple(noun for noun in lacking(found.looked_for or anywhere) if noun in lacking(found.labels))
            if names and not look and not result.has_analysis(names):
                unsought, names = unsought.union(names), ()
            if may_hold(found.labels.union(names)):
                progress(f"Looking for {', '.join(names)}" if names else "Searching", done / len(contents))
                with _noting(result, problems):
                    yield result, names, result.analysis(self.detector, names)
        notes += [f"The detector has no class for “{noun}”, and it was not looked for." for noun in sorted(unsought)]

    def _hits(
        self,
        analyses: Iterable[tuple[Result, tuple[str, ...], Analysis]],
        query: Query,
        min_score: float,
        knowledge: bool,
        progress: Progress,
    ) -> Iterator[list[Hit]]:
        """Each file's hits, best first, with its nearest misses. Photos wait until there are enough for a batch."""
        stills, films = (self.detector.scorer(kind, knowledge) for kind in ("image", "video"))
        waiting: dict[str, list[tuple[Result, tuple[str, ...], Analysis]]] = {}

        def photos(batch: list[tuple[Result, tuple[str, ...], Analysis]]) -> Iterator[list[Hit]]:
            found = best_photo_relations(stills, [analysis for *_, analysis in batch], query, MAX_HITS, min_score)
            return (_as_hits(*file, relations) for file, relations in zip(batch, found, strict=True))

        for file in analyses:
            analysis = file[-1]
            if analysis.media.kind == "video":
                yield _as_hits(*file, best_relations(films, analysis, query, MAX_HITS, min_score, progress))
                continue
            waiting.setdefault(analysis.backbone, []).append(file)
            if len(waiting[analysis.backbone]) == _PHOTOS_AT_ONCE:
                yield from photos(waiting.pop(analysis.backbone))
        for batch in waiting.values():
            yield from photos(batch)


@contextmanager
def _noting(result: Result, problems: dict[Result, str]) -> Iterator[None]:
    """One file never stops a search."""
    try:
        yield
    except (RelvizError, OSError) as error:
        problems[result] = str(error)


def _as_hits(result: Result, names: tuple[str, ...], analysis: Analysis, relations: Sequence[Relation]) -> list[Hit]:
    labels = {track.id: track.label for track in analysis.tracks}
    return [
        Hit(result.source, labels[r.subject], r.predicate, labels[r.object], r.score, r.start, r.end, r, result, names)
        for r in relations
    ]


def _ranked(hits: Iterable[Hit], top: int) -> list[Hit]:
    return heapq.nsmallest(top, hits, key=lambda hit: (-hit.score, hit.result.name, hit.start))


def _covered(hits: Iterable[Hit]) -> float:
    """The seconds in which at least one of a file's hits holds."""
    seconds = reached = 0.0
    for start, end in sorted((hit.start, hit.end) for hit in hits):
        seconds, reached = seconds + max(0.0, end - max(start, reached)), max(reached, end)
    return seconds


def _some(paths: Sequence[Path]) -> str:
    more = len(paths) - _NAMED_IN_A_NOTE
    return ", ".join(map(str, paths[:_NAMED_IN_A_NOTE])) + f" and {more:,} more" * (more > 0)
