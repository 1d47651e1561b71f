"""What plain CLIP sees in a pair's crops. None of it is trained, so it reads a new word as well as a known one."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from relviz.backbones.clip import Clip
from relviz.language.phrases import Phrase, plain

# Cosines of centred embeddings are multiplied by this, which gives them a spread of about 1.
SCALE = 25.0


def sentence(subject: str, predicate: str, object_: str) -> str:
    """Such as "a photo of a person riding a horse"."""
    return f"a photo of {_with_article(subject)} {predicate} {_with_article(object_)}"


def centred(crops: Tensor, centre: Tensor) -> Tensor:
    """`crops` (N, D) less the mean crop, whose cosines are each text's bias. A missing crop stays all zeros."""
    return SCALE * (crops - centre) * crops.any(dim=1, keepdim=True)


def sentence_products(
    crops: Tensor, label_pairs: Sequence[tuple[str, str]], rows: Tensor, phrases: Sequence[Phrase], clip: Clip
) -> Tensor:
    """(..., E, 1 + P): the products of `crops` (..., E, D) with "a SUBJECT and a OBJECT", then with each triplet.

    `rows` (E,) index `label_pairs`. Only the sentences of cropped pairs are embedded.
    """
    products = crops.new_zeros(*crops.shape[:-1], 1 + len(phrases))
    cropped = crops.any(dim=-1).view(-1, len(rows))[0]
    wanted, predicates = rows[cropped].unique().tolist(), ["and", *(phrase.text for phrase in phrases)]
    texts = [sentence(label_pairs[row][0], text, label_pairs[row][1]) for row in wanted for text in predicates]
    embeddings = np.reshape(clip.embed_texts(texts), (len(wanted), len(predicates), clip.width))
    for row, sentences in zip(wanted, torch.from_numpy(embeddings), strict=True):
        own = cropped & (rows == row)
        products[..., own, :] = crops[..., own, :] @ sentences.T
    return products


def _with_article(label: str) -> str:
    noun = plain(label) or "thing"
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"
