"""From a pair's vector and prompt to the probability of any predicate."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from relviz.language.phrases import Phrase, parse
from relviz.language.places import ANY_MOVEMENT, DIRECTIONS, INVERSES, REVERSED
from relviz.language.words import Words
from relviz.models.dcran.config import DcranConfig
from relviz.models.dcran.drp import Prompt
from relviz.models.dcran.lexicon import Lexicon
from relviz.models.dcran.motion import CLOSING
from relviz.models.holding import holds

# The verb of a bare place word: "left of" is "being left of".
NO_VERB = "being"


class Encoded(NamedTuple):
    """E pairs as the network sees them: L_rel, the prompt, the index of the opposite pair, and its closing speeds."""

    relations: Tensor
    prompt: Prompt | None
    reverse: Tensor
    closing: Tensor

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

    def values(self, pairs: Encoded, phrases: Sequence[Phrase], words: Words) -> dict[str, Tensor]:
        texts = words.embed([phrase.text for phrase in phrases]).to(self.bias.device)
        logits = self.logits(pairs, texts)
        if not self.config.multi_label:
            # Each phrase competes with the training vocabulary alone, and never with other typed phrases.
            rivals = self.logits(pairs, words.embed(self.config.vocabulary).to(texts.device))
            logits = logits - rivals.logsumexp(dim=-1, keepdim=True)
        return {"score": logits.sigmoid(), "holds": logits.sigmoid(), **_cosines(pairs, texts)}


class WordHead(nn.Module):
    """Scores terms, of which a phrase has one (an action) or two (a verb and a place, whose probabilities multiply).

    So "swimming behind" is known from "swimming left of" and "walking behind". A place and its inverse share one
    logit: A is above B just as surely as B is beneath A. Toward and away differ only by a learned multiple of the
    closing speed, so reversing time swaps them. `cells` (verbs, places) marks the combinations that training
    showed, and `typical` holds each term's mean probability on its own training pairs.
    """

    inverse: Tensor
    mutual: Tensor
    backwards: Tensor
    heading: Tensor
    cells: Tensor
    typical: Tensor

    def __init__(self, config: DcranConfig, space: int) -> None:
        super().__init__()
        self.config = config
        phrases = [parse(text) for text in config.vocabulary]
        places = {phrase.place for phrase in phrases if phrase.place} | {"next to"}
        places |= {other[place] for other in (INVERSES, REVERSED) for place in places if place in other}
        self.actions = [phrase.text for phrase in phrases if not phrase.place] or ["touching"]
        self.verbs = sorted({phrase.verb or NO_VERB for phrase in phrases if phrase.place} | {NO_VERB})
        self.places = sorted(places)
        self.names = self.actions, self.verbs, self.places
        self.sizes = [len(names) for names in self.names]
        self.lexicons = nn.ModuleList(Lexicon(size, config.embedding_width, space) for size in self.sizes)
        self.bias = nn.Parameter(torch.tensor([-4.0] * self.sizes[0] + [-2.0] * sum(self.sizes[1:])))
        inverse = [self.places.index(INVERSES.get(place, place)) for place in self.places]
        self.register_buffer("inverse", torch.tensor(inverse), persistent=False)
        self.register_buffer("mutual", torch.tensor([place in INVERSES for place in self.places]), persistent=False)
        backwards = torch.tensor([self.places.index(REVERSED.get(place, place)) for place in self.places])
        self.register_buffer("backwards", backwards, persistent=False)
        self.register_buffer("heading", 3.0 * (torch.arange(len(places)) - backwards).sign(), persistent=False)
        self.approach = nn.Parameter(torch.zeros(len(CLOSING)))
        self.register_buffer("typical", torch.ones(sum(self.sizes)))
        shown = {(phrase.verb or NO_VERB, phrase.place) for phrase in phrases}
        cells = [[(verb, place) in shown for place in self.places] for verb in self.verbs]
        self.register_buffer("cells", torch.tensor(cells), persistent=False)

    def texts(self) -> Tensor:
        return functional.normalize(torch.cat([lexicon.vectors() for lexicon in self.lexicons]), dim=-1)  # type: ignore[operator]

    def logits(self, pairs: Encoded) -> tuple[Tensor, Tensor, Tensor]:
        """(E, terms) logits of the known actions, verbs and places."""
        logits = pairs.similarity(self.texts()) / self.config.class_temperature + self.bias
        actions, verbs, places = logits.split(self.sizes, dim=-1)
        places = (places + places[:, self.backwards]) / 2 + (pairs.closing @ self.approach)[:, None] * self.heading
        return actions, verbs, ((places + places[pairs.reverse][:, self.inverse]) / 2).where(self.mutual, places)

    def values(self, pairs: Encoded, phrases: Sequence[Phrase], words: Words) -> dict[str, Tensor]:
        """(E, P) each: the chance that it is labelled (`score`) and that it `holds`, and its terms' mean cosines."""
        terms = (
            [
                phrase.verb if phrase.text not in self.actions and phrase.verb in self.actions else phrase.text
                for phrase in phrases
            ],
            [phrase.verb or NO_VERB for phrase in phrases],
            [phrase.place or phrase.text for phrase in phrases],
        )
        device = self.bias.device
        every, weights, chances, holding = self.logits(pairs), [], [], []
        roles = terms, self.names, self.lexicons, every, self.typical.split(self.sizes)
        for wanted, known, lexicon, logits, typical in zip(*roles, strict=True):
            weights.append(lexicon.weights(words.embed(wanted).to(device)))  # type: ignore[operator]
            trust = torch.tensor([1.0 if term in known else self.config.unknown_word for term in wanted], device=device)
            chances.append(logits.sigmoid() @ weights[-1].T * trust)
            holding.append(holds(logits.sigmoid() / typical) @ weights[-1].T * trust**0.25)
        action, verb, place = chances
        # People give a pair about one verb and place, so a new combination yields to a known one that fits.
        undescribed = (1 - every[1].sigmoid()[:, :, None] * every[2].sigmoid()[:, None] * self.cells).flatten(1).prod(1)
        new = 1 - ((weights[1] @ self.cells.float()) * weights[2]).sum(dim=-1).round()
        room = undescribed[:, None] ** (self.config.explaining_away * new)
        placed = torch.tensor([bool(phrase.place) for phrase in phrases], device=device)
        shares = torch.cat(
            [weights[0] * ~placed[:, None], *(part * placed[:, None] / 2 for part in weights[1:])], dim=1
        )
        # "Moving past" asks no more than "past", though labellers keep "moving" for vehicles.
        bare = [not p.verb or (p.verb in ANY_MOVEMENT and p.place in DIRECTIONS) for p in phrases]
        manner = holding[1].masked_fill(torch.tensor(bare, device=device), 1.0)
        return {
            "score": (verb * place * room).where(placed, action),
            "holds": (manner * holding[2]).where(placed, holding[0]),
            **{name: cosines @ shares.T for name, cosines in _cosines(pairs, self.texts()).items()},
        }


def _cosines(pairs: Encoded, texts: Tensor) -> dict[str, Tensor]:
    """The three similarities of the paper's section 4.4."""
    static = pairs.relations @ texts.T
    kept = pairs.prompt.similarity_to_static(texts) if pairs.prompt else torch.ones_like(static)
    return {"dynamic": pairs.similarity(texts), "static": static, "prompt": kept}
