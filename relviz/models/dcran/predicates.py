"""From a pair's vector and prompt to the probability of any predicate."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from relviz.backbones.text_embedder import TextEmbedder
from relviz.language.phrases import Phrase, parse
from relviz.language.spatial import ANY_MOVEMENT, DIRECTIONS, INVERSES, REVERSED
from relviz.models.dcran.config import DcranConfig
from relviz.models.dcran.drp import Prompt
from relviz.models.dcran.lexicon import Lexicon
from relviz.models.dcran.motion import COURSE_FEATURES
from relviz.models.dcran.verb_head import NO_VERB, VerbHead, every_verb
from relviz.models.elkan_noto import p_true

# An unknown word is seldom labelled, but need not be false: its prior counts to this power in what holds.
_LENIENCE = 0.1


class Encoded(NamedTuple):
    """E pairs as the network sees them: V_rel, L_rel, the prompt and the index of the opposite pair.

    `courses` (2, E, COURSE_FEATURES) is played forwards and backwards.
    `subjects` (E,) are rows of `actors`: three (M, width) for the tracklets' labels, their motion, and V^e.
    """

    states: Tensor
    relations: Tensor
    prompt: Prompt | None
    reverse: Tensor
    courses: Tensor
    subjects: Tensor
    actors: tuple[Tensor, Tensor, Tensor]

    def similarity(self, texts: Tensor) -> Tensor:
        """(E, K) cosines of each pair and the unit `texts`, which its prompt adapts if there is one."""
        return self.prompt.similarity(self.relations, texts) if self.prompt else self.relations @ texts.T


class PhraseHead(nn.Module):
    """The paper's way: a phrase is its fixed CLIP embedding, and its logit a cosine over the temperature."""

    def __init__(self, config: DcranConfig) -> None:
        super().__init__()
        self.config = config
        self.bias = nn.Parameter(torch.tensor(-4.0))

    def logits(self, pairs: Encoded, texts: Tensor) -> Tensor:
        return pairs.similarity(texts) / self.config.class_temperature + self.bias

    def values(self, pairs: Encoded, phrases: Sequence[Phrase], embedder: TextEmbedder) -> dict[str, Tensor]:
        texts = embedder.embed([phrase.text for phrase in phrases]).to(self.bias.device)
        logits = self.logits(pairs, texts)
        if not self.config.multi_label:
            # Each phrase competes with the training vocabulary alone, and never with other typed phrases.
            rivals = self.logits(pairs, embedder.embed(self.config.vocabulary).to(texts.device))
            logits = logits - rivals.logsumexp(dim=-1, keepdim=True)
        return {
            "p_annotated": logits.sigmoid(),
            "p_true": logits.sigmoid(),
            **similarities(pairs, texts),
        }


class Terms(NamedTuple):
    """Logits (E, N) of the known `phrases` and `spatials`; and for the M tracklets, what `VerbHead` returns."""

    phrases: Tensor
    spatials: Tensor
    bare: Tensor
    verbs: Tensor


class WordHead(nn.Module):
    """Scores each known phrase whole, and any verb with any place as the product of their probabilities.

    So "swimming behind" is known from "swimming left of" and "walking behind". A place and its inverse share one
    logit: A is above B just as surely as B is beneath A. Directions have too few labels for the network, so each is
    linear in the pair's course, and away is toward played backwards.

    `cells` (phrases, verbs, places) marks each known phrase's words.
    `typical` holds the mean probability of each phrase, verb and place on its own training pairs.
    `expected` (verbs, places) is how many training pairs would have had each combination as a label, were all in use.
    """

    inverse: Tensor
    mutual: Tensor
    backwards: Tensor
    directed: Tensor
    cells: Tensor
    typical: Tensor
    expected: Tensor

    def __init__(self, config: DcranConfig, space: int) -> None:
        super().__init__()
        self.config = config
        phrases = [parse(text) for text in config.vocabulary]
        spatials = {phrase.spatial for phrase in phrases if phrase.spatial} | {"next to"}
        spatials |= {other[spatial] for other in (INVERSES, REVERSED) for spatial in spatials if spatial in other}
        self.verbs = [NO_VERB, *sorted({p.verb for p in phrases if p.spatial and p.verb} | {"standing"})]
        self.spatials = sorted(spatials)
        self.names = list(config.vocabulary) or ["touching"], self.verbs, self.spatials
        self.sizes = [len(names) for names in self.names]
        self.lexicons = cast(
            Sequence[Lexicon],
            nn.ModuleList(
                Lexicon(n, config.embedding_width, w) for n, w in zip(self.sizes, (space, 1, space), strict=True)
            ),
        )
        self.verb_head = VerbHead(self.verbs, config.width, config.dropout)
        self.bias = nn.Parameter(torch.tensor([-4.0] * self.sizes[0] + [-2.0] * self.sizes[2]))
        self.directions = nn.Parameter(torch.zeros(COURSE_FEATURES, len(spatials)))
        self.register_buffer("typical", torch.ones(sum(self.sizes)))
        self.register_buffer("expected", torch.zeros(self.sizes[1:]))

        cells = torch.zeros(self.sizes)
        for cell, phrase in zip(cells, phrases, strict=False):
            if phrase.spatial:
                cell[self.verbs.index(phrase.verb or NO_VERB), self.spatials.index(phrase.spatial)] = 1
        for name, values in {
            "inverse": torch.tensor([self.spatials.index(INVERSES.get(spatial, spatial)) for spatial in self.spatials]),
            "mutual": torch.tensor([spatial in INVERSES for spatial in self.spatials]),
            "backwards": torch.tensor(
                [self.spatials.index(REVERSED.get(spatial, spatial)) for spatial in self.spatials]
            ),
            "directed": torch.tensor([spatial in DIRECTIONS for spatial in self.spatials]),
            "cells": cells,
        }.items():
            self.register_buffer(name, values, persistent=False)

    def texts(self) -> Tensor:
        """Unit vectors of the known phrases, then of the places."""
        return functional.normalize(torch.cat([self.lexicons[0].vectors(), self.lexicons[2].vectors()]), dim=-1)

    def terms(self, pairs: Encoded) -> Terms:
        logits = pairs.similarity(self.texts()) / self.config.class_temperature + self.bias
        phrases, spatials = logits.split(self.sizes[::2], dim=-1)
        ahead, back = 3 * (pairs.courses @ self.directions + self.bias[self.sizes[0] :]) + 2
        spatials = ((ahead + back[:, self.backwards]) / 2).where(self.directed, spatials)
        spatials = ((spatials + spatials[pairs.reverse][:, self.inverse]) / 2).where(self.mutual, spatials)
        return Terms(phrases, spatials, *self.verb_head(*pairs.actors))

    def chances(self, pairs: Encoded) -> tuple[Tensor, Tensor, Tensor]:
        """(E, N) each: the chances that the known phrases, verbs and places are labelled."""
        terms = self.terms(pairs)
        return terms.phrases.sigmoid(), every_verb(*terms[2:]).exp()[pairs.subjects], terms.spatials.sigmoid()

    def values(self, pairs: Encoded, phrases: Sequence[Phrase], embedder: TextEmbedder) -> dict[str, Tensor]:
        """(E, P) each: `p_annotated`, the chance of being labelled, and the cosines of the phrase's action or place.

        `p_true` is the chance that it is true.
        """
        vocabulary, has_spatial = self.names[0], self.mutual.new_tensor([bool(phrase.spatial) for phrase in phrases])
        wanted = (
            [p.verb if p.text not in vocabulary and p.verb in vocabulary else p.text for p in phrases],
            [phrase.verb or NO_VERB for phrase in phrases],
            [phrase.spatial or phrase.text for phrase in phrases],
        )
        # An unknown action is likened to the known actions alone.
        others = self.cells.flatten(1).any(dim=1) & ~has_spatial[:, None]
        weights = [
            lexicon.weights(embedder.embed(terms).to(self.bias), barred=barred)
            for terms, lexicon, barred in zip(wanted, self.lexicons, (others, None, None), strict=True)
        ]
        factors = (self.config.unknown_action, *[self.config.unknown_word] * 2)
        trust = [
            self.bias.new_tensor([1 if term in names else factor for term in terms])
            for terms, names, factor in zip(wanted, self.names, factors, strict=True)
        ]
        chances = self.chances(pairs)
        whole, verb, spatial = (c @ w.T * t for c, w, t in zip(chances, weights, trust, strict=True))
        true_action, true_verb, true_spatial = (
            c @ w.T * t**_LENIENCE for c, w, t in zip(self._true(*chances), weights, trust, strict=True)
        )
        joined = verb * spatial
        known = self.mutual.new_tensor([phrase.text in vocabulary for phrase in phrases])
        # A combination that training never had is rare as a label, however often both of its words hold.
        rarity = 1 / (1 + ((weights[1] @ self.expected) * weights[2]).sum(dim=1) / self.config.rare_count)

        # "Moving past" asks no more than "past", though labellers keep "moving" for vehicles.
        mannered = has_spatial & self.mutual.new_tensor([bool(p.verb) and p.verb not in ANY_MOVEMENT for p in phrases])
        shares = torch.cat([weights[0] * ~has_spatial[:, None], weights[2] * has_spatial[:, None]], dim=1)
        return {
            "p_annotated": ((joined + whole) / 2).where(known, joined * rarity).where(has_spatial, whole),
            "p_true": true_spatial.where(has_spatial, true_action) * true_verb.where(mannered, 1.0),
            **{name: cosines @ shares.T for name, cosines in similarities(pairs, self.texts()).items()},
        }

    def _true(self, phrases: Tensor, verbs: Tensor, spatials: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From each term's chance of being labelled to its chance of being true.

        A spatial relation competes with its inverse.
        """
        opposed = self.inverse != torch.arange(len(self.spatials), device=spatials.device)
        share = (spatials / (spatials + spatials[:, self.inverse] + 1e-9)).where(opposed, 1.0)
        typical = self.typical.split(self.sizes)
        return p_true(phrases / typical[0]), p_true(verbs / typical[1]), p_true(spatials / typical[2]) * share


def similarities(pairs: Encoded, texts: Tensor) -> dict[str, Tensor]:
    """The three similarities of the paper's section 4.4."""
    static = pairs.relations @ texts.T
    kept = pairs.prompt.similarity_to_static(texts) if pairs.prompt else torch.ones_like(static)
    return {"dynamic": pairs.similarity(texts), "static": static, "prompt": kept}
