"""Everything that is known of each pair and phrase, as inputs for the calibration. docs/scores.md has the table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from relviz.analysis import FAST_BACKBONE, Analysis
from relviz.backbones.text_embedder import TextEmbedder
from relviz.knowledge.graph import GraphStatistics, KnowledgeGraph
from relviz.language.phrases import Phrase
from relviz.models.calibration import Calibration
from relviz.models.dcran.model import Dcran
from relviz.models.multilabel import covers
from relviz.models.photo.model import PhotoModel, label_pairs
from relviz.models.windows import Moment, Windows, cut, labels_in, ordered_pairs
from relviz.scoring.crop_features import centred, sentence_products

GRAPH_INPUTS = ("knowledge", "subject_plausibility", "object_lift", "object_plausibility")
CROP_INPUTS = (
    "has_crop",
    "neutral_cosine",
    "sentence_cosine",
    "union_cosine",
    "subject_cosine",
    "object_cosine",
    "change_cosine",
    "large_sentence_cosine",
    "large_union_cosine",
)
INPUTS = (
    *("bias", "fusion", "boxes", "video", "interacts", "related", "spatial", "detection", "text_fit"),
    *GRAPH_INPUTS,
    *CROP_INPUTS,
)
SIGNED = ("bias", "has_crop", "neutral_cosine")
CONDITIONS = (
    *("action", "has_spatial", "needs_motion", "annotated", "verified", "with_graph", "in_graph"),
    *("is_video", "video_trained", "trained_on_video", "large_backbone", "training_labels"),
)
# Where inputs are cut off, so that no single one can overrule all the others.
_LOGIT_RANGE = (-12.0, 8.0)
# The inverse temperature of the softmax that turns a verb's likeness to the labels into a probability for each.
_TEXT_SHARPNESS = 20.0


@dataclass(frozen=True)
class PairFeatures:
    """For E pairs and P phrases: `inputs` broadcast to (E, P), and are 0 where absent. `conditions` are (P,).

    `shown` are the probabilities and cosines that users see beside a score.
    """

    inputs: dict[str, Tensor]
    conditions: dict[str, Tensor]
    shown: dict[str, Tensor]


@dataclass(frozen=True)
class FeatureReader:
    """Of `calibration`, it reads only the mean crops and the labels. `embedder` is the fast backbone's."""

    photo: PhotoModel
    video: Dcran | None
    calibration: Calibration
    embedder: TextEmbedder

    @torch.inference_mode()
    def read(
        self, analysis: Analysis, moments: Sequence[Moment], phrases: Sequence[Phrase], graph: KnowledgeGraph | None
    ) -> PairFeatures:
        """For every ordered pair of each moment. With no `graph`, nothing is read from it."""
        windows = cut(analysis.with_backbone(FAST_BACKBONE), moments, self.embedder)
        tracks = [track for moment in moments for track in moment.tracks]
        labels = [track.label for track in tracks]
        subjects, objects, reverse = ordered_pairs(windows.sizes)
        pairs, rows = label_pairs(labels, torch.stack([subjects, objects], dim=1))
        conditions = self.conditions(analysis, phrases, graph)

        output = self.photo.predict(windows, labels, phrases, self.embedder, graph)
        sure = torch.tensor([track.score for track in tracks], dtype=torch.float32)
        inputs = {name: _logit(log_p) for name, log_p in output.branches.items()} | {
            "bias": torch.ones(1, 1),
            "interacts": output.interacts.clamp(*_LOGIT_RANGE),
            "related": output.related.clamp(*_LOGIT_RANGE),
            "spatial": output.spatial.clamp(*_LOGIT_RANGE),
            # Detectors are nearly sure of most boxes, so it is their doubt that is read on a logarithmic scale.
            "detection": -(300 * (1 - sure[subjects] * sure[objects])).clamp(min=0).log1p()[:, None] / 3,
        }
        shown = {name: log_p.exp() for name, log_p in output.branches.items()}
        shown["proposal"] = output.interacts.where(conditions["action"] > 0, output.related).exp()
        if self.video and analysis.media.kind == "video":
            values = self._video_values(self.video, analysis, moments, windows, phrases)
            inputs["video"], shown["video"] = _logit(values["p_true"].log()), values["p_true"]
            if self.video.config.in_clip_space:
                shown |= {name: values[name] for name in ("static", "dynamic", "prompt")}
        text_fit = self._text_fit(windows.labels[objects], phrases)
        if graph:
            statistics = graph.statistics(pairs, phrases, self.embedder)
            inputs |= {name: value[rows] for name, value in _graph_inputs(statistics).items()}
            # Words that are unlike say little against a triplet that the graph has facts for: "sitting on" a horse.
            text_fit = text_fit.maximum(text_fit / (1 + _object_facts(statistics)[rows]))

        # CLIP hardly reads word order, so both directions share the sentence of the one that is likelier to interact.
        rows = rows.where(output.interacts[:, 0] >= output.interacts[reverse, 0], rows[reverse])
        verbs = torch.tensor([bool(phrase.verb) for phrase in phrases])
        of_verbs, shown["pixels"] = self._crop_inputs(windows, pairs, rows, phrases)
        of_verbs["text_fit"] = text_fit
        if conditions["large_backbone"].any():
            of_verbs |= self._large_inputs(analysis, moments, pairs, rows, phrases)
        return PairFeatures(inputs | {name: x * verbs for name, x in of_verbs.items()}, conditions, shown)

    def conditions(
        self, analysis: Analysis, phrases: Sequence[Phrase], graph: KnowledgeGraph | None
    ) -> dict[str, Tensor]:
        """What decides how far each input can be trusted for each phrase, from 0 to about 1. Counts are logarithmic."""
        video = self.video.config if self.video and analysis.media.kind == "video" else None
        instances = torch.from_numpy(graph.instances_of(phrases)) if graph else torch.zeros(())
        labels = dict(zip(self.photo.config.vocabulary, self.photo.instances.tolist(), strict=True))
        conditions = {
            "action": [phrase.is_action for phrase in phrases],
            "has_spatial": [bool(phrase.spatial) for phrase in phrases],
            "needs_motion": [phrase.needs_motion for phrase in phrases],
            "annotated": covers(self.photo.config.vocabulary, phrases),
            "verified": covers(self.photo.config.verified, phrases),
            "with_graph": bool(graph) and bool(self.photo.config.beta),
            "in_graph": (instances.log1p() * 0.75).round().clamp(max=4) / 4,
            "is_video": bool(video),
            "video_trained": bool(video) and covers(video.vocabulary if video else (), phrases),
            "trained_on_video": bool(video) and covers(video.from_videos if video else (), phrases),
            "large_backbone": bool(analysis.backbone) and analysis.backbone == self.calibration.config.large_backbone,
            "training_labels": [round(math.log1p(labels.get(phrase.text, 0)) / 2) / 4 for phrase in phrases],
        }
        return {name: torch.as_tensor(value).float().expand(len(phrases)) for name, value in conditions.items()}

    def _video_values(
        self, video: Dcran, analysis: Analysis, moments: Sequence[Moment], windows: Windows, phrases: Sequence[Phrase]
    ) -> dict[str, Tensor]:
        embedder = self.embedder.sibling(video.config.backbone)
        if embedder is not self.embedder:
            windows = cut(analysis.with_backbone(video.config.backbone), moments, embedder)
        return video.predict(windows, labels_in(moments), phrases, embedder)

    def _text_fit(self, objects: Tensor, phrases: Sequence[Phrase]) -> Tensor:
        """From the objects' labels (E, D): the log of how much better each suits the verb as text than others do."""
        verbs = _TEXT_SHARPNESS * self.embedder.embed([phrase.text for phrase in phrases]).T
        others = (self.calibration.labels @ verbs).exp().mean(dim=0).log()
        return (objects @ verbs - others).clamp(max=4) / 2

    def _crop_inputs(
        self, windows: Windows, pairs: Sequence[tuple[str, str]], rows: Tensor, phrases: Sequence[Phrase]
    ) -> tuple[dict[str, Tensor], Tensor]:
        """Plain CLIP's cosines with the centred crops; and with the union crop as it is, NaN where none was taken."""
        subjects, objects, _ = ordered_pairs(windows.sizes)
        unions, own = (
            centred(crops, self.calibration.centre) for crops in (windows.union_embeddings, windows.object_embeddings)
        )
        both = torch.stack([unions, windows.union_embeddings])
        neutral, sentences = _verb_sentences(both, pairs, rows, phrases, self.embedder)
        verbs, cropped = self.embedder.embed([phrase.text for phrase in phrases]).T, unions.any(dim=1, keepdim=True)
        inputs = {
            "has_crop": cropped.float(),
            "neutral_cosine": neutral[0],
            "sentence_cosine": 2 * (sentences[0] - neutral[0]).nan_to_num(),
            "union_cosine": unions @ verbs / 2,
            "subject_cosine": (own @ verbs)[subjects] / 2,
            "object_cosine": (own @ verbs)[objects] / 2,
            "change_cosine": centred(windows.union_changes[:, 0], torch.zeros(())) @ verbs,
        }
        return inputs, sentences[1].where(cropped, torch.nan)

    def _large_inputs(
        self,
        analysis: Analysis,
        moments: Sequence[Moment],
        pairs: Sequence[tuple[str, str]],
        rows: Tensor,
        phrases: Sequence[Phrase],
    ) -> dict[str, Tensor]:
        embedder = self.embedder.sibling(analysis.backbone)
        unions = centred(cut(analysis, moments, embedder).union_embeddings, self.calibration.large_centre)
        neutral, sentences = _verb_sentences(unions, pairs, rows, phrases, embedder)
        return {
            "large_sentence_cosine": 2 * (sentences - neutral).nan_to_num(),
            "large_union_cosine": unions @ embedder.embed([phrase.text for phrase in phrases]).T / 2,
        }


def _verb_sentences(
    crops: Tensor, pairs: Sequence[tuple[str, str]], rows: Tensor, phrases: Sequence[Phrase], embedder: TextEmbedder
) -> tuple[Tensor, Tensor]:
    """The products with the neutral sentence (..., E, 1) and with each triplet's (..., E, P), NaN without a verb."""
    columns = [column for column, phrase in enumerate(phrases) if phrase.verb]
    sentences = torch.full((*crops.shape[:-1], len(phrases)), torch.nan)
    if not columns:
        return torch.zeros(*crops.shape[:-1], 1), sentences
    products = sentence_products(crops, pairs, rows, [phrases[column] for column in columns], embedder.clip)
    sentences[..., columns] = products[..., 1:]
    return products[..., :1], sentences


def _graph_inputs(statistics: GraphStatistics) -> dict[str, Tensor]:
    """(pairs of labels, P) each. All but `object_lift` level off, so that a rare verb does not lose to a common one."""
    _, given_subject, given_object, prior = torch.from_numpy(statistics.chances[:, 1]).float().unbind(dim=2)
    object_lift = (given_object / prior).log().amax(dim=1).clamp(-6, 6) / 2
    return {
        "subject_plausibility": (given_subject.mean(dim=1) / prior.mean(dim=1)).log().clamp(-6, 1) / 2,
        "object_lift": object_lift,
        "object_plausibility": functional.logsigmoid(4 * object_lift) / 4,
    }


def _object_facts(statistics: GraphStatistics) -> Tensor:
    """(pairs of labels, P): about how many facts have this predicate, or a similar one, with this object."""
    return torch.from_numpy(statistics.chances[:, 1, :, 2] * statistics.counts[:, :, 2, None]).float().sum(dim=1)


def _logit(log_p: Tensor) -> Tensor:
    return (log_p - (-log_p.clamp(max=-1e-5).expm1()).log()).clamp(*_LOGIT_RANGE)
