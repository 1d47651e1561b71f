"""What differs between families of detectors: the scale of their scores, and the spelling of their classes."""

from scipy.special import expit, logit

from relviz.scene import Array

SURE = 0.85
"""On DETR's scale, which all of perception uses, a detection with this score needs no second opinion."""

# The default `threshold` of each family's post-processing in transformers. Others with sigmoids, such as RT-DETR and
# D-FINE, have 0.5.
_THRESHOLDS = {"owlvit": 0.1, "owlv2": 0.1, "grounding-dino": 0.25, "mm-grounding-dino": 0.25}

_VOC_NAMES = {
    "aeroplane": "airplane",
    "diningtable": "dining table",
    "motorbike": "motorcycle",
    "pottedplant": "potted plant",
    "sofa": "couch",
    "tvmonitor": "tv",
}


def class_name(label: str) -> str:
    """A model's class as COCO spells it."""
    return _VOC_NAMES.get(label.lower(), label.replace("_", " "))


def on_detr_scale(sigmoids: Array, model_type: str) -> tuple[Array, Array]:
    """Scores (N,) and class probabilities (N, C) from a detector that has a sigmoid for each class.

    The odds are multiplied so that the family's own threshold becomes `SURE`. As under DETR's softmax, a box's
    probabilities sum to the chance that it is an object, and only classes that come close to the best keep a share.
    """
    best = sigmoids.max(axis=1).astype(float).clip(1e-12)
    scores = expit(logit(best) + logit(SURE) - logit(_THRESHOLDS.get(model_type, 0.5)))
    weights = (sigmoids / best[:, None]) ** 4
    return scores, weights * (scores / weights.sum(axis=1).clip(1))[:, None]
