"""The built-in names of things, and how a typed name fares against them in SigLIP's space."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from scipy.special import expit

from relviz.backbones.prompted import coco_names
from relviz.backbones.runtime import REVISIONS, dots
from relviz.backbones.siglip import SIGLIP, TEMPLATE, Siglip
from relviz.io.files import cache_folder, replacing
from relviz.scene import Array

EVERYDAY = (
    "hat, cap, helmet, glasses, sunglasses, shirt, jacket, coat, dress, skirt, pants, shorts, shoe, boot, glove, "
    "scarf, apron, watch, headphones, bag, basket, bucket, box, can, jar, kettle, pot, pan, plate, tray, "
    "cutting board, towel, pillow, blanket, lamp, candle, mirror, picture, curtain, door, window, shelf, cabinet, "
    "desk, stool, ladder, fence, sign, flag, trash can, cart, stroller, wheelchair, scooter, tractor, wheel, saddle, "
    "leash, rope, ball, balloon, toy, guitar, violin, piano, drum, microphone, camera, tripod, tablet, pen, paper, "
    "newspaper, broom, shovel, hammer, saw, paddle, fishing rod, cigarette, bread, flower, tree"
).split(", ")
"""What `more_objects` looks for: everyday things that COCO lacks."""

BACKGROUND = (
    "wall, floor, ceiling, sky, cloud, grass, bush, leaves, road, sidewalk, ground, dirt, sand, snow, rock, mountain, "
    "water, field, building, roof, railing, pole, stairs, carpet, tiles, wood, metal, cloth, shadow, blur, darkness, "
    "fog, light, text, logo, crowd, face, hair, hand, arm, leg, foot, neck, ear, eye, nose, mouth, skin, fur, tail, "
    "table, counter, food, machine"
).split(", ")
"""What else a region may show."""

# A name is one for people if its embedding is nearer to the mean of the first list than to those of the other two.
_PEOPLE = "person, man, woman, child, worker, player, driver, doctor, musician, customer, rider, cook".split(", ")
_ANIMALS = "dog, cat, horse, bird, cow, sheep, elephant, bear".split(", ")
_THINGS = "hat, shirt, jacket, machine, bag, ball, guitar, table, car, food, hand, hair, face, picture".split(", ")
# From this cosine, two names are synonyms, such as "ball" and "sports ball", and neither counts against the other.
_SYNONYM_COSINE = 0.95


class Vocabulary:
    """The built-in `words` and their unit `vectors`, against which a typed name has to win.

    `things` are those of them that may be suggested as an object's name.
    """

    def __init__(self, siglip: Siglip) -> None:
        self._siglip = siglip
        self.things = list(dict.fromkeys([*coco_names(), *EVERYDAY]))
        self.words = list(dict.fromkeys([*self.things, *BACKGROUND, *_PEOPLE[:4]]))
        everything = list(dict.fromkeys([*self.words, *_PEOPLE]))
        self._known = dict(zip(everything, _embeddings(siglip, everything), strict=True))
        self.vectors = self.embed(self.words)
        self._centres = np.stack([self.embed(words).mean(axis=0) for words in (_PEOPLE, _ANIMALS, _THINGS)])

    def embed(self, names: Sequence[str]) -> Array:
        """Unit embeddings (N, D) of any names."""
        return np.array(
            [self._known[key] if key in self._known else self._siglip.embed_name(key) for key in map(str.lower, names)]
        )

    def logits(self, embeddings: Array, names: Sequence[str]) -> Array:
        """(N, names) for the (N, D) embeddings of patches, regions or crops."""
        return self._siglip.logit_scale * dots(embeddings, self.embed(names))

    def probabilities(self, embeddings: Array, names: Sequence[str]) -> Array:
        """(N, names): each name's probability in a softmax with the built-in words that mean something else.

        Typed names do not compete with each other here, so typing one more changes nothing for the rest.
        """
        own, others = self.logits(embeddings, names), self.logits(embeddings, self.words)
        top = others.max(axis=1, keepdims=True)
        rivals = dots(np.exp(others - top), dots(self.embed(names), self.vectors) < _SYNONYM_COSINE)
        return expit(own - top - np.log(rivals.clip(1e-30)))

    def are_people(self, names: Sequence[str]) -> Array:
        """For each name, whether it is one for people, such as "jockey"."""
        return np.linalg.norm(self.embed(names)[:, None] - self._centres, axis=-1).argmin(axis=1) == 0


def _embeddings(siglip: Siglip, words: Sequence[str]) -> Array:
    """They take several seconds to compute, so they are kept in the cache folder if it can be written."""
    digest = hashlib.sha256(repr((REVISIONS[SIGLIP], TEMPLATE, words)).encode()).hexdigest()[:16]
    path = cache_folder() / f"names-{digest}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.load(path, allow_pickle=False)
    vectors = np.array([siglip.embed_name(word) for word in words])
    with suppress(OSError), replacing(path) as scratch:
        np.save(scratch, vectors)
    return vectors
