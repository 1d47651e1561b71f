"""What CLIP sees in a pair's crop: the triplet's sentence against sentences that say something else."""

from collections.abc import Sequence

import torch
from torch import Tensor

from relviz.language.phrases import Phrase, parse, plain

CROP_CUES = 5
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


def sentences(labels: tuple[str, str], phrases: Sequence[Phrase], likely: Tensor) -> list[list[str]]:
    """The groups of sentences that `crop_cues` reads for one pair of labels. `likely` ranks `RIVALS` for them."""
    subject, object_ = labels
    texts = [phrase.text for phrase in phrases]
    rivals = [RIVALS[index].text for index in likely.argsort(descending=True, stable=True)[:_PAIR_RIVALS]]
    return [
        [sentence(subject, text, object_) for text in texts],
        [sentence(subject, text, object_) for text in ("and", *rivals)],
        [sentence(subject, text) for text in texts],
        [sentence(subject, text) for text in ("", *(rival.text for rival in RIVALS))],
        [sentence("", text) for text in texts],
    ]


def crop_cues(crops: Tensor, centre: Tensor, groups: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """For (K, D) crops of one pair of labels: cues (K, P, CROP_CUES), and the plain cosines (K, P).

    `centre` is the mean training crop, whose cosines are each sentence's bias. `groups` are the embedded `sentences`.
    """
    triplets, others, verbs, other_verbs, actions = (_LOGIT_SCALE * group.T for group in groups)
    centred = crops - centre

    def contrast(view: Tensor, wanted: Tensor, against: Tensor) -> Tensor:
        """The log odds of each wanted sentence against all the others."""
        return view @ wanted - (view @ against).logsumexp(dim=1, keepdim=True)

    cues = (
        contrast(crops, triplets, others),
        contrast(centred, triplets, others),
        # A bare verb is set only against other verbs: beside the bare subject, "drinking" wins wherever there is a cup.
        contrast(crops, verbs, other_verbs),
        centred @ others[:, :1] - 5,
        # With no nouns, a sentence tells two verbs on the same objects apart best. It is bounded, as it cannot tell
        # which objects in the crop take part.
        3 * (centred @ actions / 3).tanh(),
    )
    return torch.stack(torch.broadcast_tensors(*cues), dim=-1) / 3, crops @ groups[0].T


def _with_article(label: str) -> str:
    noun = plain(label)
    return noun and f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"
