"""Make a study from a folder of clips or photos."""

from __future__ import annotations

import os
import random
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

from relviz.errors import RelvizError
from relviz.io.media import Photo, Video, make_preview, media_files, open_media
from relviz.limits import MAX_STUDY_CLIPS
from relviz.study.catalog import Catalog
from relviz.study.design import Clip, Design, Plan, assign, check_enough
from relviz.study.items import Item, clip_items, unify_wording
from relviz.study.store import MEDIA, Store
from relviz.study.study import Study
from relviz.study.systems import Systems
from relviz.study.wording import counted

if TYPE_CHECKING:
    from relviz.analysis import Progress
    from relviz.pipeline import Detector


def create_study(
    catalog: Catalog,
    name: str,
    folder: Path,
    sources: Mapping[str, str],
    plan: Plan,
    get_detector: Callable[[], Detector],
    progress: Progress = lambda stage, done: None,
) -> Study:
    """Run the systems, given as sources by name, and store their top triplets for rating.

    Whatever is left out is named in the study's notes. `progress` gets the clip's name and the fraction of all work.
    """
    with catalog.adding(name) as home:
        paths = _clips_in(folder)
        systems = Systems(sources, list(paths), plan, get_detector)
        lacking = {clip: names for clip in paths if (names := systems.lacking(clip))}
        notes = [
            f"Left out, as {system} has no predictions for {'them' if missed[1:] else 'it'}: {_some(missed)}."
            for system in systems.names
            if (missed := [clip for clip, names in lacking.items() if system in names])
        ]
        pool = [clip for clip in paths if clip not in lacking]
        random.Random(plan.seed).shuffle(pool)
        wanted = _sample_size(len(pool), plan)

        clips: list[Clip] = []
        items: list[Item] = []
        remarks: dict[str, list[str]] = {}
        for clip in pool:
            if len(clips) == wanted:
                break

            def advance(stage: str, done: float, clip: str = clip) -> None:
                progress(clip, len(clips) / wanted)

            advance(clip, 0)
            try:
                source = _opened(paths[clip])
            except RelvizError as error:
                notes.append(f"Left out: {error}")
                continue
            scenes = systems.scenes(clip, paths[clip], source, advance)
            found = clip_items(clip, scenes, plan.top, systems.novel, random.Random(f"{plan.seed} {clip}"))
            if not found:
                notes.append(f"Left out, as no system found a relation in it: {clip}.")
                continue
            file = make_preview(paths[clip], home / MEDIA / secrets.token_hex(12), progress=advance).path.name
            for remark in {*source.notes, *(note for scene in scenes.values() for note in scene.notes)}:
                remarks.setdefault(remark, []).append(clip)
            clips.append(Clip(clip, source.media.kind, file))
            items += found
        if not items:
            raise RelvizError(f"There is nothing to rate. {' '.join(notes[:3])}")
        notes += [f"{_some(sorted(named))}: {remark}" for remark, named in sorted(remarks.items())]
        items = unify_wording(items, [*systems.novel, *systems.predicates])
        if plan.clips and len(clips) < plan.clips:
            notes.append(f"Only {counted(len(clips), 'clip')} could be used, of the {plan.clips} that were asked for.")
        settings = _settings(plan, systems.names, clips, items, notes + _cautions(items, systems.names, plan))
        Store.write(home, Design(settings, clips, *assign(items, plan)))
    return catalog.open(name)


def _settings(
    plan: Plan, systems: list[str], clips: Sequence[Clip], items: Sequence[Item], notes: list[str]
) -> dict[str, Any]:
    """What the study's database and its JSON export record of how it was made."""
    return {
        **asdict(plan),
        "raters_per_item": plan.panel_size,
        "clips": len(clips),
        "items": len(items),
        "shared_items": sum(len(item.rankings) > 1 for item in items),
        "systems": systems,
        "created": datetime.now(UTC).date().isoformat(),
        "notes": notes,
    }


def _clips_in(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise RelvizError(f"{folder} is not a folder.")
    paths = {
        os.fsencode(path.relative_to(folder).as_posix()).decode(errors="replace"): path for path in media_files(folder)
    }
    if not paths:
        raise RelvizError(f"There are no clips or photos in {folder.name}.")
    return paths


def _opened(path: Path) -> Photo | Video:
    source = open_media(path)
    if isinstance(source, Video):
        source.times_between()  # Refuses one that is too long.
    return source


def _sample_size(available: int, plan: Plan) -> int:
    if not available:
        raise RelvizError("There is no clip that all systems have predictions for.")
    size = min(plan.clips or available, available)
    if size > MAX_STUDY_CLIPS:
        raise RelvizError(f"{size} clips are over a study's limit of {MAX_STUDY_CLIPS}: ask for a sample of them.")
    check_enough(size, plan)
    return size


def _cautions(items: Sequence[Item], systems: Sequence[str], plan: Plan) -> list[str]:
    """What the owner should know before anyone starts to rate."""
    notes = []
    if not any(item.novel for item in items):
        cause = "No item has one of the novel predicates" if plan.novel else "The study lists no novel predicates"
        notes.append(f"{cause}, so novelty identification is not asked.")
    own = {
        system: [item for item in items if any(ranking.system == system for ranking in item.rankings)]
        for system in systems
    }
    for system in systems:
        if silent := sorted({item.clip for item in items} - {item.clip for item in own[system]}):
            notes.append(f"{system} found no relation in {_some(silent)}; its means cover the other clips only.")
    wordings = {system: {item.words[1] for item in own[system]} for system in systems if own[system]}
    for one, other in combinations(wordings, 2):
        if not plan.predicates and not wordings[one] & wordings[other]:
            notes.append(
                f"{one} and {other} have no predicate in common, so raters may tell them apart by their wording; "
                "one list of predicates for the study prevents that."
            )
    return notes


def _some(names: Sequence[str], shown: int = 5) -> str:
    return ", ".join(names[:shown]) + (f" and {len(names) - shown} more" if len(names) > shown else "")
