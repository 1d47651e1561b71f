"""DCRAN's settings. The defaults are the shipped design; configs/dcran-paper.toml has the paper's."""

from pydantic import Field

from relviz.models.base import ModelConfig
from relviz.models.dcran.lexicon import SHARPNESS


class DcranConfig(ModelConfig):
    labels: tuple[str, ...] = ()  # of the objects in training
    width: int = Field(128, gt=0, le=4096, multiple_of=16)
    members: int = Field(1, gt=0, le=32)
    dropout: float = Field(0.3, ge=0, lt=1)

    label_sharpness: float = Field(SHARPNESS, gt=0, le=40)  # best lower where few labels are known
    pixels: bool = False  # whether CLIP features of tracklets and unions are read, through adapters

    changes: bool = False  # whether it also reads how a union's features change, and how the pair's paths run
    from_photos: tuple[str, ...] = ()  # the predicates that were labelled mostly in photos

    # The parts that the ablations take away.
    stgm: bool = True
    drp: bool = True

    # Departures from the paper.
    geometry: bool = True  # pair geometry joins eq. 6
    multi_label: bool = True  # a sigmoid for each predicate in place of eq. 10's softmax
    prompt_in_score: bool = True  # the prompt adapts each predicate, in eq. 9 and in the score
    by_words: bool = True  # a predicate is scored through its verb and its spatial relation

    # Eq. 8 to 11. The object temperature is learned from this start.
    object_weight: float = 0.1
    relation_weight: float = 0.1
    predicate_weight: float = 1.0
    object_temperature: float = Field(0.07, gt=0)
    relation_temperature: float = Field(0.07, gt=0)
    class_temperature: float = Field(0.07, gt=0)

    # Factors on the chance of what training never showed: an action, and any other word.
    unknown_action: float = Field(0.1, gt=0, le=1)
    unknown_word: float = Field(0.01, gt=0, le=1)
    # The most labels that an untrained combination of a verb and a spatial relation is taken to have.
    rare_count: float = Field(100.0, gt=0)

    @property
    def from_videos(self) -> tuple[str, ...]:
        return tuple(text for text in self.vocabulary if text not in self.from_photos)

    @property
    def in_clip_space(self) -> bool:
        """Whether pairs are compared with CLIP's own text embeddings. With false examples they always are."""
        return bool(self.verified) or not self.by_words
