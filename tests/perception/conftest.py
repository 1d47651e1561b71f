import pytest
import torch

from relviz.perception.clip import Clip
from relviz.perception.detector import ObjectDetector
from relviz.perception.perceiver import Perceiver


@pytest.fixture(scope="session")
def perceiver():
    return Perceiver(ObjectDetector(None, torch.device("cpu")), Clip("ViT-B/32", torch.device("cpu")))
