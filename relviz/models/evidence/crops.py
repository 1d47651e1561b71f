"""What CLIP sees in a pair's crop: the triplet's sentence against sentences that say something else."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from relviz.language.phrases import Phrase, parse, plain
from relviz.perception.clip import Clip

CROP_CUES = 6
# What a phrase competes with. They are fixed, so that no score depends on what else was typed.
RIVALS = tuple(
    map(
        parse,
        "holding, riding, carrying, using, looking at, playing with, eating, drinking from, reading, feeding, walking, "
        "pushing, kicking, throwing, catching, talking on, sitting on, standing next to".split(", "),
    )
)
_PAIR_RIVALS = 5
_LOGIT_SCALE = 100.0


def sentence(subject: str, predicate: str = "", object_: str = "") -> str:
    """Such as "a photo of a person riding a horse"."""
    return " ".join(filter(None, ["a photo of", _with_article(subject), predicate, _with_article(object_)]))


def crop_cues(
    clip: Clip, crops: Tensor, centre: Tensor, labels: tuple[str, str], phrases: Sequence[Phrase], likely: Tensor
) -> tuple[Tensor, Tensor]:
    """For (K, D) crops of one pair of labels: cues (K, P, CROP_CUES), and the plain cosines (K, P).

    `centre` is the mean training crop, whose cosines are each sentence's bias. `likely` ranks `RIVALS` for the labels.
    """
    subject, object_ = labels
    texts = [phrase.text for phrase in phrases]
    rivals = [RIVALS[index].text for index in likely.argsort(descending=True, stable=True)[:_PAIR_RIVALS]]
    groups = [
        [sentence(subject, text, object_) for text in texts],
        [sentence(subject, text, object_) for text in ("and", *rivals)],
        [sentence(subject, text) for text in texts],
        [sentence(subject, text) for text in ("", *(rival.text for rival in RIVALS))],
    ]
    embedded = torch.from_numpy(np.asarray(clip.embed_texts([text for group in groups for text in group])))
    triplets, others, verbs, other_verbs = embedded.split([len(group) for group in groups])

    def contrast(view: Tensor, wanted: Tensor, against: Tensor) -> tuple[Tensor, Tensor]:
        """The log odds of each wanted sentence against the first other one, and against them all."""
        ours, theirs = (_LOGIT_SCALE * view @ sentences.T for sentences in (wanted, against))
        return ours - theirs[:, :1], ours - theirs.logsumexp(dim=1, keepdim=True)

    # A bare verb is set only against other verbs: beside the bare subject, "drinking" wins wherever there is a cup.
    cues = (
        *contrast(crops, triplets, others),
        *contrast(crops - centre, triplets, others),
        contrast(crops, verbs, other_verbs)[1],
    )
    both_seen = _LOGIT_SCALE * (crops - centre) @ others[:1].T - 5
    return torch.stack(torch.broadcast_tensors(*cues, both_seen), dim=-1) / 3, crops @ triplets.T


def _with_article(label: str) -> str:
    noun = plain(label)
    return noun and f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"
