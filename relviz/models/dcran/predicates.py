"""From a pair's vector and prompt to the probability of any predicate."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from relviz.language.phrases import Phrase, parse
from relviz.language.places import ANY_MOVEMENT, INVERSES, RESTING, REVERSED, TRAVELLING
from relviz.language.words import Words
from relviz.models.dcran.config import DcranConfig
from relviz.models.dcran.drp import Prompt
from relviz.models.dcran.lexicon import Lexicon
from relviz.models.dcran.motion import CLOSING
from relviz.models.holding import holds

# The verb of a bare place word: "left of" is "being left of".
NO_VERB = "being"
# An unknown word is seldom labelled, but need not be false: its prior counts to this power in what holds.
_LENIENCE = 0.1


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
        return {
            "score": logits.sigmoid(),
            "holds": logits.sigmoid(),
            "manner": torch.ones_like(logits),
            **_cosines(pairs, texts),
        }


class WordHead(nn.Module):
    """Scores terms, of which a phrase has one (an action) or two (a verb and a place, whose probabilities multiply).

    So "swimming behind" is known from "swimming left of" and "walking behind". A place and its inverse share one
    logit: A is above B just as surely as B is beneath A. Toward and away differ only by a learned multiple of the
    closing speed, so reversing time swaps them. `cells` (verbs, places) marks the combinations that training
    showed, `alone` how often each place was its pair's only one, and
    `typical` holds each term's mean probability on its own training pairs. `excess` is how many times too often, as a
    logarithm, the model expects a combination that was too rare to be labelled.
    """

    inverse: Tensor
    mutual: Tensor
    backwards: Tensor
    heading: Tensor
    cells: Tensor
    excess: Tensor
    alone: Tensor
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
        self.lexicons = cast(
            Sequence[Lexicon], nn.ModuleList(Lexicon(n, config.embedding_width, space) for n in self.sizes)
        )
        self.bias = nn.Parameter(torch.tensor([-4.0] * self.sizes[0] + [-2.0] * sum(self.sizes[1:])))
        inverse = [self.places.index(INVERSES.get(place, place)) for place in self.places]
        self.register_buffer("inverse", torch.tensor(inverse), persistent=False)
        self.register_buffer("mutual", torch.tensor([place in INVERSES for place in self.places]), persistent=False)
        backwards = torch.tensor([self.places.index(REVERSED.get(place, place)) for place in self.places])
        self.register_buffer("backwards", backwards, persistent=False)
        self.register_buffer("heading", 3.0 * (torch.arange(len(places)) - backwards).sign(), persistent=False)
        self.approach = nn.Parameter(torch.zeros(len(CLOSING)))
        self.register_buffer("alone", torch.zeros(len(places)))
        self.register_buffer("excess", torch.zeros(self.sizes[1:]))
        self.register_buffer("typical", torch.ones(sum(self.sizes)))
        shown = {(phrase.verb or NO_VERB, phrase.place) for phrase in phrases}
        cells = [[(verb, place) in shown for place in self.places] for verb in self.verbs]
        self.register_buffer("cells", torch.tensor(cells), persistent=False)

    def texts(self) -> Tensor:
        return functional.normalize(torch.cat([lexicon.vectors() for lexicon in self.lexicons]), dim=-1)

    def logits(self, pairs: Encoded) -> tuple[Tensor, Tensor, Tensor]:
        """(E, terms) logits of the known actions, verbs and places."""
        logits = pairs.similarity(self.texts()) / self.config.class_temperature + self.bias
        actions, verbs, places = logits.split(self.sizes, dim=-1)
        places = (places + places[:, self.backwards]) / 2 + (pairs.closing @ self.approach)[:, None] * self.heading
        return actions, verbs, ((places + places[pairs.reverse][:, self.inverse]) / 2).where(self.mutual, places)

    def values(self, pairs: Encoded, phrases: Sequence[Phrase], words: Words) -> dict[str, Tensor]:
        """(E, P) each: `score`, the chance of being labelled, and the mean cosines of the phrase's terms.

        `manner` is the chance that the verb before a place is true, and `holds` that the place or the action is.
        """
        terms = (
            [p.verb if p.text not in self.actions and p.verb in self.actions else p.text for p in phrases],
            [phrase.verb or NO_VERB for phrase in phrases],
            [phrase.place or phrase.text for phrase in phrases],
        )
        known = [logits.sigmoid() for logits in self.logits(pairs)]
        weights, trust = [], []
        for wanted, names, lexicon in zip(terms, self.names, self.lexicons, strict=True):
            weights.append(lexicon.weights(words.embed(wanted).to(self.bias)))
            trust.append(self.bias.new_tensor([1 if term in names else self.config.unknown_word for term in wanted]))
        action, verb, place = (k @ w.T * t for k, w, t in zip(known, weights, trust, strict=True))
        true_action, true_verb, true_place = (
            k @ w.T * t**_LENIENCE for k, w, t in zip(self._true(*known), weights, trust, strict=True)
        )
        # A new combination yields to a known one that fits, as far as its place tends to stand alone.
        undescribed = (1 - known[1][:, :, None] * known[2][:, None] * self.cells).flatten(1).prod(dim=1)
        new = 1 - ((weights[1] @ self.cells.float()) * weights[2]).sum(dim=-1).round()
        room = undescribed[:, None] ** (self.config.explaining_away * new * (weights[2] @ self.alone))
        room = room / (self.config.rarity * ((weights[1] @ self.excess) * weights[2]).sum(dim=-1)).exp()

        placed = self.mutual.new_tensor([bool(phrase.place) for phrase in phrases])
        # "Moving past" asks no more than "past", though labellers keep "moving" for vehicles.
        mannered = placed & self.mutual.new_tensor([bool(p.verb) and p.verb not in ANY_MOVEMENT for p in phrases])
        shares = torch.cat([weights[0] * ~placed[:, None], *(w * placed[:, None] / 2 for w in weights[1:])], dim=1)
        return {
            "score": (verb * place * room).where(placed, action),
            "manner": true_verb.where(mannered, 1.0),
            "holds": true_place.where(placed, true_action),
            **{name: cosines @ shares.T for name, cosines in _cosines(pairs, self.texts()).items()},
        }

    def _true(self, actions: Tensor, verbs: Tensor, places: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From each term's chance of being labelled to its chance of being true.

        A verb competes with those of its kind alone, since `paths` tells rest from travel; a place with its inverse.
        """
        kinds = self.mutual.new_tensor(
            [[verb in kind for verb in self.verbs] for kind in (RESTING, TRAVELLING)]
        ).float()
        rivals = verbs @ (kinds.T @ kinds)
        verbs = (verbs / rivals).where(rivals > 0, verbs)
        opposed = self.inverse != torch.arange(len(self.places), device=places.device)
        share = (places / (places + places[:, self.inverse] + 1e-9)).where(opposed, 1.0)
        typical = self.typical.split(self.sizes)
        return holds(actions / typical[0]), holds(verbs / typical[1]), holds(places / typical[2]) * share


def _cosines(pairs: Encoded, texts: Tensor) -> dict[str, Tensor]:
    """The three similarities of the paper's section 4.4."""
    static = pairs.relations @ texts.T
    kept = pairs.prompt.similarity_to_static(texts) if pairs.prompt else torch.ones_like(static)
    return {"dynamic": pairs.similarity(texts), "static": static, "prompt": kept}
