import numpy as np
import pytest

from relviz.backbones.families import SURE, class_name, on_detr_scale
from relviz.backbones.prompted import coco_names


@pytest.mark.parametrize(
    ("family", "threshold"), [("owlv2", 0.1), ("grounding-dino", 0.25), ("rt_detr_v2", 0.5), ("d_fine", 0.5)]
)
def test_what_a_family_would_keep_is_sure(family, threshold):
    sigmoids = np.random.default_rng(0).random((200, 80)) ** 3 * np.linspace(0, 1, 200)[:, None]
    scores, chances = on_detr_scale(sigmoids, family)
    assert np.array_equal(scores >= SURE, sigmoids.max(axis=1) >= threshold)
    assert np.allclose(chances.sum(axis=1), scores) and np.array_equal(chances.argmax(1), sigmoids.argmax(1))


def test_voc_names_become_cocos():
    voc = ["aeroplane", "diningtable", "motorbike", "pottedplant", "sofa", "tvmonitor", "traffic_light", "dog"]
    assert set(map(class_name, voc)) <= set(coco_names())
