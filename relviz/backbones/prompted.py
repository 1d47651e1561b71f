"""Detectors that are told in words what to find: OWL-ViT, OWLv2 and Grounding DINO."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from relviz.scene import Array

PROMPTED = ("owlvit", "owlv2", "grounding-dino", "mm-grounding-dino")


def coco_names() -> list[str]:
    from torchvision.models.detection import FasterRCNN_ResNet50_FPN_Weights as Weights  # for its class list alone

    return [name for name in Weights.COCO_V1.meta["categories"][1:] if name != "N/A"]


class Prompter:
    """Writes a model's prompts and reads its answers as a probability for each name."""

    def __init__(self, processor: Any, config: Any) -> None:
        self._processor, self._config = processor, config
        self._lock = threading.Lock()  # A tokenizer cannot be shared between threads.

    def run(self, model: Any, pictures: Sequence[Array], names: Sequence[str]) -> tuple[Tensor, Tensor, Array]:
        """Boxes (B, N, 4) as centres and sides from 0 to 1, probabilities (B, N, L), and the L labels."""
        labels = list({label.lower(): label for label in [*coco_names(), *names]}.values())
        pixels = [
            self._processor.image_processor(picture.copy(), input_data_format="channels_last", return_tensors="pt")
            for picture in pictures
        ]
        ask = self._ask_owl if self._config.model_type.startswith("owl") else self._ask_dino
        boxes, chances = (
            torch.stack(part)
            for part in zip(*(ask(model, inputs.to(model.device), labels) for inputs in pixels), strict=True)
        )
        if self._config.model_type == "owlv2":  # It pads a picture to a square.
            sides = boxes.new_tensor([picture.shape[1::-1] for picture in pictures])
            boxes = boxes * (sides.amax(1, keepdim=True) / sides).repeat(1, 2)[:, None]
        return boxes, chances, np.array(labels, object)

    def _ask_owl(self, model: Any, pixels: Any, labels: list[str]) -> tuple[Tensor, Tensor]:
        length = self._config.text_config.max_position_embeddings
        text = self._tokens([f"a photo of a {label}" for label in labels], padding="max_length", max_length=length)
        output = model(**pixels, **{key: text[key].to(model.device) for key in ("input_ids", "attention_mask")})
        return output.pred_boxes[0].float(), output.logits[0].float().sigmoid()

    def _ask_dino(self, model: Any, pixels: Any, labels: list[str]) -> tuple[Tensor, Tensor]:
        """Grounding DINO scores each token of "cat. dog.", a caption of limited length: a long list takes several."""
        phrases = [f"{label.lower().replace('.', ' ')} ." for label in labels]
        lengths = [len(self._tokens(phrase, add_special_tokens=False)["input_ids"][0]) for phrase in phrases]
        captions: list[list[int]] = [[]]
        for index, length in enumerate(lengths):
            if sum(lengths[taken] for taken in captions[-1]) + length + 2 > self._config.max_text_len:
                captions.append([])
            captions[-1].append(index)
        boxes, chances = [], []
        for caption in captions:
            output = model(**pixels, **self._tokens(" ".join(phrases[index] for index in caption)).to(model.device))
            tokens = output.logits[0].float().sigmoid()
            boxes.append(output.pred_boxes[0].float())
            chances.append(tokens.new_zeros(len(tokens), len(labels)))
            start = 1
            for index in caption:
                chances[-1][:, index] = tokens[:, start : start + max(1, lengths[index] - 1)].amax(1)
                start += lengths[index]
        return torch.cat(boxes), torch.cat(chances)

    def _tokens(self, text: str | list[str], **options: Any) -> Any:
        with self._lock:
            return self._processor.tokenizer(text, return_tensors="pt", truncation=True, **options)
