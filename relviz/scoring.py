"""The cheap half of relviz: an analysis and phrases in, the traces of their probabilities out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit, logit

from relviz.analysis import Analysis
from relviz.language.knowledge import KnowledgeGraph
from relviz.language.phrases import Phrase
from relviz.language.places import PURSUITS
from relviz.language.words import Words
from relviz.models.dcran.model import Dcran
from relviz.models.evidence.cues import CueReader
from relviz.models.evidence.model import Evidence
from relviz.models.photo.model import PhotoModel
from relviz.perception.clip import Clip
from relviz.scene import Array, PairTrace

_CONTACT_PLACES = ("", "on", "inside")
# The log odds that a user's fact adds at full firmness, and the power of the detector's confidence in a score.
_STATED, _DOUBT = 5.0, 0.25
# The weight of the relation model's own verdict in the prior of an action that it was trained on.
_TRUST = 0.5
_CELLS_AT_ONCE = 500_000


@dataclass(frozen=True)
class Scorer:
    """A relation model, followed by the evidence stage. `clip` is the backbone that reads the pixels."""

    model: Dcran | PhotoModel
    evidence: Evidence
    words: Words
    clip: Clip
    graph: KnowledgeGraph

    @property
    def trained(self) -> set[str]:
        """The `Phrase.text` of every predicate that had training data."""
        return {*self.model.config.vocabulary, *self.evidence.config.vocabulary}

    @torch.inference_mode()
    def traces(self, analysis: Analysis, phrases: Sequence[Phrase], knowledge: bool = True) -> list[PairTrace]:
        """Each pair's values in the active voice. A place is judged by the boxes, and an action by the crop too."""
        traces = self.model.traces(analysis, phrases, self.words, self.graph if knowledge else None)
        if not traces:
            return []
        boxes = np.concatenate([trace.values["holds"] for trace in traces])
        score, (crop, cosines) = boxes.copy(), np.full((2, *boxes.shape), np.nan, np.float32)
        ends = np.cumsum([len(trace.windows) for trace in traces])[:-1]
        rows = dict(zip(((t.subject, t.object) for t in traces), np.split(np.arange(len(boxes)), ends), strict=True))
        opposite = np.concatenate([rows[pair[::-1]] for pair in rows])
        usual = np.ones_like(boxes)
        verbs = [column for column, phrase in enumerate(phrases) if phrase.verb]
        reader = CueReader(self.clip, self.words, self.graph, self.evidence.centre)
        vocabulary = set(self.model.config.vocabulary)
        step = max(1, _CELLS_AT_ONCE // len(boxes))
        for columns in (verbs[start : start + step] for start in range(0, len(verbs), step)):
            chosen = [phrases[column] for column in columns]
            cues = reader.read(analysis, traces, chosen, [trace.values["named"][:, columns] for trace in traces])
            prior = self.evidence.prior(cues.prior, analysis.media.kind, knowledge)
            # The evidence stage takes every verb to be as rare; the relation model knows that holding is not.
            trust = _TRUST * np.array([p.text in vocabulary or p.verb in vocabulary for p in chosen], np.float32)
            prior = (1 - trust) * prior.numpy() + trust * logit(boxes[:, columns].clip(0.02, 0.98))
            prior += _STATED * knowledge * cues.stated.numpy()
            probes = self.evidence.fitting(cues.labels), self.evidence.testing(chosen)
            shown = self.evidence.shown(cues.crops, cues.seen, *probes)[cues.crop].numpy()
            # Where the paths decide, the crop can only cast doubt on the verb.
            by_paths = np.array([is_spatial(phrase, analysis.media.kind) for phrase in chosen])
            doubted = boxes[:, columns] * np.minimum(1, expit(shown / 2) + 0.5)
            # The crop is the same both ways round, so it must not lift the direction that the prior finds unlikely.
            able = cues.able.numpy() if knowledge else 1.0
            this_way = np.minimum(1, 3 * expit(prior - prior[opposite]))
            score[:, columns] = np.where(
                by_paths, doubted, expit(_steadied(prior + shown, rows.values())) * this_way * able
            )
            boxes[:, columns] = np.where(by_paths, boxes[:, columns], expit(prior))
            if knowledge:
                by_subject, by_object = cues.lifts.numpy().transpose(2, 0, 1) > 0
                usual[:, columns] = np.where(by_paths, by_subject | (able == 1), by_object)
            cosines[:, columns] = cues.cosines[cues.crop].numpy()
            crop[:, columns] = np.where(cues.crop.numpy()[:, None] > 0, expit(shown), np.nan)

        sure = {track.id: track.score for track in analysis.tracks}
        each = zip(traces, *(np.split(values, ends) for values in (score, boxes, crop, cosines, usual)), strict=True)
        return [
            replace(
                trace,
                values={
                    **trace.values,
                    "score": own * (sure[trace.subject] * sure[trace.object]) ** _DOUBT,
                    **dict(zip(("boxes", "crop", "pixels", "usual"), parts, strict=True)),
                },
            )
            for trace, own, *parts in each
        ]


def _steadied(odds: Array, traces: Iterable[Array]) -> Array:
    """Log odds averaged over about two seconds of each trace's rows: one frame's crop is weak evidence of an action."""
    return np.concatenate(
        [gaussian_filter1d(odds[rows], 2.0, axis=0) if len(rows) > 1 else odds[rows] for rows in traces]
    )


def is_spatial(phrase: Phrase, kind: str) -> bool:
    """Whether the boxes say more of a phrase than the pixels do."""
    return not phrase.verb or phrase.place not in _CONTACT_PLACES or (kind == "video" and phrase.verb in PURSUITS)
