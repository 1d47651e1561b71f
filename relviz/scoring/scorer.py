"""The cheap half of relviz: an analysis and phrases in, the traces of their probabilities out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit, logit

from relviz.analysis import Analysis
from relviz.backbones.clip import Clip
from relviz.backbones.text_embedder import TextEmbedder
from relviz.knowledge.graph import KnowledgeGraph
from relviz.language.phrases import Phrase
from relviz.language.spatial import CONTACTS, DRAWN_OUT, PURSUITS
from relviz.models.dcran.model import Dcran
from relviz.models.evidence.cues import CueReader, Cues
from relviz.models.evidence.model import Evidence
from relviz.models.photo.model import PhotoModel
from relviz.models.support import borne
from relviz.scene import Array, PairTrace

Rows = dict[tuple[int, int], slice]
"""Where each pair's windows lie, with all traces laid end to end."""

_CONTACT_RELATIONS = ("", "on", "inside")
# The log odds that a user's fact adds at full firmness, and the power of the detector's confidence in a score.
_STATED, _DOUBT = 5.0, 0.25
# The weight of the relation model's own verdict in the prior of an action that it was trained on.
_TRUST = 0.5
# CLIP prefers what a thing is held for to "holding", and cannot see play in one frame. Such actions keep this share
# of the relation model's verdict, in the likelier direction.
_KEPT = 0.5
_CELLS_AT_ONCE = 500_000


@dataclass(frozen=True)
class Scorer:
    """A relation model, followed by the evidence stage. `clip` is the backbone that reads the pixels."""

    model: Dcran | PhotoModel
    evidence: Evidence
    embedder: TextEmbedder
    clip: Clip
    graph: KnowledgeGraph

    @property
    def trained(self) -> set[str]:
        """The `Phrase.text` of every predicate that had training data."""
        return {*self.model.config.vocabulary, *self.evidence.config.vocabulary}

    @torch.inference_mode()
    def traces(self, analysis: Analysis, phrases: Sequence[Phrase], knowledge: bool = True) -> list[PairTrace]:
        """Each pair's values in the active voice. A place is judged by the boxes, and an action by the crop too."""
        traces = self.model.traces(analysis, phrases, self.embedder, self.graph if knowledge else None)
        if not traces:
            return []
        holds = np.concatenate([trace.values["p_true"] for trace in traces]) * borne(
            phrases, *analysis.pair_boxes(traces)
        )
        values = {"score": holds.copy(), "boxes": holds.copy(), "usual": np.ones_like(holds)}
        values |= {name: np.full_like(holds, np.nan) for name in ("crop", "pixels")}
        verbs = [column for column, phrase in enumerate(phrases) if phrase.verb]
        reader = CueReader(self.clip, self.embedder, self.graph, self.evidence.centre)
        rows, step = _rows(traces), max(1, _CELLS_AT_ONCE // len(holds))
        for columns in (verbs[start : start + step] for start in range(0, len(verbs), step)):
            chosen = [phrases[column] for column in columns]
            cues = reader.read(analysis, traces, chosen, [trace.values["p_annotated"][:, columns] for trace in traces])
            actions = self._actions(cues, chosen, holds[:, columns], rows, analysis.media.kind, knowledge)
            for name, part in actions.items():
                values[name][:, columns] = part
        sure = {track.id: track.score for track in analysis.tracks}
        for (subject, object_), own in rows.items():
            values["score"][own] *= (sure[subject] * sure[object_]) ** _DOUBT
        return [
            replace(trace, values={**trace.values, **{name: value[own] for name, value in values.items()}})
            for trace, own in zip(traces, rows.values(), strict=True)
        ]

    def _actions(
        self, cues: Cues, phrases: Sequence[Phrase], holds: Array, rows: Rows, kind: str, knowledge: bool
    ) -> dict[str, Array]:
        """The (R, P) values of phrases with a verb, from their cues and the relation model's verdict, `p_true`."""
        reverse = np.concatenate([np.r_[rows[pair[::-1]]] for pair in rows])
        own = self.evidence.prior(cues.prior, kind, knowledge).numpy()
        # The evidence stage takes every verb to be as rare; the relation model knows that holding is not.
        vocabulary = set(self.model.config.vocabulary)
        trust = _TRUST * np.array([p.text in vocabulary or p.verb in vocabulary for p in phrases], np.float32)
        prior = (1 - trust) * own + trust * logit(holds.clip(0.02, 0.98)) + _STATED * knowledge * cues.stated.numpy()
        probes = self.evidence.fitting(cues.labels), self.evidence.testing(phrases)
        shown = self.evidence.shown(cues.crop, cues.crops, cues.seen, cues.stance, *probes).numpy()

        unseen = CONTACTS | DRAWN_OUT if kind == "video" else CONTACTS
        kept = _KEPT * np.array([phrase.text in unseen for phrase in phrases]) * holds * expit(shown + 5)
        kept *= np.minimum(1, 2 * expit(own - own[reverse]))
        score = np.maximum(expit(_steadied(prior + shown, rows.values())), kept)
        # The crop is the same both ways round, so it must not lift the direction that the prior finds unlikely.
        score *= np.minimum(1, 3 * expit(prior - prior[reverse]))
        able = cues.able.numpy() if knowledge else np.ones_like(holds)
        # Where the paths decide, the crop can only cast doubt on the verb.
        by_paths = np.array([is_spatial(phrase, kind) for phrase in phrases])
        lifts = cues.lifts.numpy().transpose(2, 0, 1) if knowledge else np.ones((2, 1, 1))
        return {
            "score": np.where(by_paths, holds * np.minimum(1, expit(shown / 2) + 0.5), score * able),
            "boxes": np.where(by_paths, holds, expit(prior)),
            "usual": np.where(by_paths, (lifts[0] > 0) | (able == 1), (lifts[1] > 0) & (lifts[0] > -1.5)),
            "pixels": cues.cosines[cues.crop].numpy(),
            "crop": np.where(cues.crop.numpy()[:, None] > 0, expit(shown), np.nan),
        }


def _rows(traces: Sequence[PairTrace]) -> Rows:
    stops = np.cumsum([len(trace.windows) for trace in traces])
    return {(t.subject, t.object): slice(stop - len(t.windows), stop) for t, stop in zip(traces, stops, strict=True)}


def _steadied(odds: Array, traces: Iterable[slice]) -> Array:
    """Log odds averaged over about two seconds of each trace's rows: one frame's crop is weak evidence of an action."""
    return np.concatenate(
        [gaussian_filter1d(odds[rows], 2.0, axis=0) if rows.stop - rows.start > 1 else odds[rows] for rows in traces]
    )


def is_spatial(phrase: Phrase, kind: str) -> bool:
    """Whether the boxes say more of a phrase than the pixels do."""
    return not phrase.verb or phrase.spatial not in _CONTACT_RELATIONS or (kind == "video" and phrase.verb in PURSUITS)
