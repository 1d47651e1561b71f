"""One question over all the results in a folder."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from relviz.analysis import Analysis, Progress
from relviz.errors import RelvizError
from relviz.language.phrases import plain
from relviz.limits import MAX_HITS
from relviz.pipeline import Detector, Names
from relviz.scene import DEFAULT_MIN_SCORE, Reading, Relation, SceneGraph, check_filter
from relviz.scoring.queries import Query
from relviz.scoring.scene_graphs import best_photo_relations, best_relations
from relviz.search.results import Contents, SavedResult, library_results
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
    result: SavedResult = field(repr=False, compare=False)
    names: tuple[str, ...] = field(default=(), repr=False)

    def to_dict(self) -> dict[str, Any]:
        triplet = {"file": str(self.file), "subject": self.subject, "predicate": self.predicate, "object": self.object}
        return triplet | {"score": float(f"{self.score:.5g}"), "start": round(self.start, 3), "end": round(self.end, 3)}


@dataclass(frozen=True)
class Answer:
    """The best `hits`, best first, among the `searched` files.

    `count` hits in `files` files reach the least score, and cover `seconds` of video in all.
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
        query = self.detector.read(question)
        if query is None:
            raise RelvizError("Type a question, such as “person holding cup”.")
        search = _Search(self.detector, query, min_score, knowledge, look, progress or (lambda stage, done: None))
        return search.answer(self.folder, min(top or MAX_HITS, MAX_HITS))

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
        stem, ending = f"{rank:03}-{words}", suffix(scene, "overlay").removeprefix(".overlay")
        path, copies = folder / f"{stem}{ending}", 1
        while path.exists():
            copies += 1
            path = folder / f"{stem}-{copies}{ending}"
        start, end = around(scene, hit.relation)
        export(scene, "overlay", path, hit.file, start=start, end=end)
        return path


class _Candidate(NamedTuple):
    """An analysis that may hold an answer, and the `names` that were looked for in it besides the usual objects."""

    result: SavedResult
    names: tuple[str, ...]
    analysis: Analysis

    def hits(self, relations: Sequence[Relation]) -> list[Hit]:
        labels, file = {track.id: track.label for track in self.analysis.tracks}, self.result.source
        return [
            Hit(
                file,
                labels[r.subject],
                r.predicate,
                labels[r.object],
                r.score,
                r.start,
                r.end,
                r,
                self.result,
                self.names,
            )
            for r in relations
        ]


@dataclass
class _Search:
    """One question under way. It reads each file's labels, and scores only the analyses that have the nouns.

    `problems` says why each file that was passed over cannot be searched.
    """

    detector: Detector
    query: Query
    min_score: float
    knowledge: bool
    look: bool
    progress: Progress
    notes: list[str] = field(default_factory=list)
    problems: dict[SavedResult, str] = field(default_factory=dict)

    def answer(self, folder: Path, top: int) -> Answer:
        notes, problems = self.notes, self.problems
        notes += [*self.query.notes, *self.detector.scorer("image").notes]
        results = library_results(folder, notes.append)
        contents = dict(self._contents(results))

        best: list[Hit] = []
        count, files, seconds = 0, 0, 0.0
        for hits in self._hits(self._candidates(contents)):
            passing = [hit for hit in hits if hit.score >= self.min_score]
            count, files, seconds = count + len(passing), files + bool(passing), seconds + _covered(passing)
            best += passing or hits[:1]
            if len(best) > 2 * top:
                best = _ranked(best, top)
        best = _ranked(best, top)

        notes += self.query.notes_on(sorted({label for found in contents.values() for label in found.labels}))
        if best and not count:
            miss = best[0]
            triplet = f"{miss.subject} {miss.predicate} {miss.object} ({miss.score:.2f})"
            notes.append(f"Nothing was found; the nearest miss is {triplet} in {miss.file.name}.")
        elif not count:
            notes.append("No file has two objects of these kinds in view together.")
        elif count > top == MAX_HITS:
            notes.append(f"Only the best {MAX_HITS:,} hits are kept.")
        if moved := [result.source for result in contents if result.has_moved and result not in problems]:
            notes.append(f"Moved or gone, and searched all the same: {_some(moved)}. `relviz detect` follows a move.")
        notes += [f"{result.path.name} was passed over. {problem}" for result, problem in problems.items()]
        listed = tuple(hit for hit in best if hit.score >= self.min_score)
        return Answer(listed, self.query.readings, tuple(notes), len(results) - len(problems), count, files, seconds)

    def _contents(self, results: Sequence[SavedResult]) -> Iterator[tuple[SavedResult, Contents]]:
        for done, result in enumerate(results):
            self.progress("Reading the library", done / len(results))
            with self._noting_problem(result):
                result.check()
                yield result, result.contents(self.detector)

    def _candidates(self, contents: dict[SavedResult, Contents]) -> Iterator[_Candidate]:
        """One at a time, so that memory does not grow with the library."""
        lacking, may_hold = cache(self.query.lacking), cache(self.query.may_hold)
        # An analysis of given boxes has no `looked_for`. For it, any label in the library counts as looked for.
        known = frozenset().union(*(found.labels | found.looked_for for found in set(contents.values())))
        if self.look and lacking(known) and not any(found.looked_for for found in contents.values()):
            known |= set(self.detector.perceiver.detector.classes)
        skipped: set[str] = set()
        for done, (result, found) in enumerate(contents.items()):
            names = tuple(noun for noun in lacking(found.looked_for or known) if noun in lacking(found.labels))
            if names and not self.look and not result.has_analysis(names):
                skipped, names = skipped.union(names), ()
            if may_hold(found.labels.union(names)):
                self.progress(f"Looking for {', '.join(names)}" if names else "Searching", done / len(contents))
                with self._noting_problem(result):
                    yield _Candidate(result, names, result.analysis(self.detector, names))
        self.notes += [
            f"The detector has no class for “{noun}”, and it was not looked for." for noun in sorted(skipped)
        ]

    def _hits(self, candidates: Iterable[_Candidate]) -> Iterator[list[Hit]]:
        """Each file's hits, best first, with its nearest misses. Photos wait until there are enough for a batch."""
        scorer = self.detector.scorer("video", self.knowledge)
        batches: defaultdict[str, list[_Candidate]] = defaultdict(list)
        for candidate in candidates:
            analysis = candidate.analysis
            if analysis.media.kind == "video":
                relations = best_relations(scorer, analysis, self.query, MAX_HITS, self.min_score, self.progress)
                yield candidate.hits(relations)
                continue
            batches[analysis.backbone].append(candidate)
            if len(batches[analysis.backbone]) == _PHOTOS_AT_ONCE:
                yield from self._photo_hits(batches.pop(analysis.backbone))
        for batch in batches.values():
            yield from self._photo_hits(batch)

    def _photo_hits(self, batch: Sequence[_Candidate]) -> Iterator[list[Hit]]:
        scorer, photos = self.detector.scorer("image", self.knowledge), [one.analysis for one in batch]
        return map(_Candidate.hits, batch, best_photo_relations(scorer, photos, self.query, MAX_HITS, self.min_score))

    @contextmanager
    def _noting_problem(self, result: SavedResult) -> Iterator[None]:
        """One file never stops a search."""
        try:
            yield
        except (RelvizError, OSError) as error:
            self.problems[result] = str(error)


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
