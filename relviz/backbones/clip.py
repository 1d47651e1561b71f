"""CLIP, frozen: regions and sentences as unit vectors in one space."""

import json
import threading
from collections import OrderedDict
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
import open_clip
import torch
from safetensors.torch import load_file
from torch.nn import functional

from relviz.backbones.runtime import compute_dtype, fetch, in_batches
from relviz.backbones.tower import Tower
from relviz.errors import RelvizError
from relviz.scene import Array

BACKBONES = {
    "ViT-B/32": "timm/vit_base_patch32_clip_224.openai",
    "ViT-B/16": "timm/vit_base_patch16_clip_224.openai",
    "ViT-L/14": "timm/vit_large_patch14_clip_224.openai",
}
FAST_BACKBONE = "ViT-B/32"

_TEXT_BATCH = 48
_TEXTS_KEPT = 40_000


def backbone_name(name: str) -> str:
    """The short name of a backbone that is given by it, by its Hub repository or as `hf-hub:REPOSITORY`."""
    for short, repository in BACKBONES.items():
        if name.removeprefix("hf-hub:").lower().replace("/", "-") in (
            short.lower().replace("/", "-"),
            repository.replace("/", "-"),
        ):
            return short
    raise RelvizError(f"The backbone {name!r} is not one of {', '.join(BACKBONES)}.")


class Clip:
    """One of `BACKBONES` on a device. Safe to share between threads. With `exact`, it sees in float32."""

    def __init__(self, name: str, device: torch.device, *, exact: bool = False) -> None:
        self.name = backbone_name(name)
        self.device = device
        folder = fetch(BACKBONES[self.name], ["open_clip_config.json", "open_clip_model.safetensors"])
        config = json.loads((folder / "open_clip_config.json").read_bytes())
        with torch.device("meta"):
            model = open_clip.CLIP(**config["model_cfg"])
        model.load_state_dict(load_file(folder / "open_clip_model.safetensors"), assign=True)
        model.attn_mask = None
        # Text stays in full precision, or a phrase's score would shift with the phrases batched beside it.
        self._dtype = torch.float32 if exact else compute_dtype(device)
        self._text_tower = Tower(model.transformer, torch.float32, device)
        self._image_tower = Tower(model.visual.transformer, self._dtype, device, allow_int8=not exact)
        del model.transformer, model.visual.transformer
        model.visual.to(self._dtype)
        self._model = model.to(device).eval().requires_grad_(False)
        self.size: int = config["model_cfg"]["vision_cfg"]["image_size"]
        self.width: int = config["model_cfg"]["embed_dim"]
        self._mean, self._std = (
            255 * torch.tensor(config["preprocess_cfg"][key], device=device).view(3, 1, 1) for key in ("mean", "std")
        )
        self._tokenizer = open_clip.SimpleTokenizer()
        self._pieces = lru_cache(maxsize=8192)(self._tokenizer.encode)
        self._texts: OrderedDict[str, Array] = OrderedDict()
        self._lock = threading.Lock()

    @property
    def fast(self) -> "Clip":
        """The fast backbone on the same device. It names the objects, so that tracks are the same under any other."""
        return self if self.name == FAST_BACKBONE else shared_clip(FAST_BACKBONE, self.device)

    def crop(self, picture: Array, box: Array, margin: float = 0.1) -> Array:
        """A (size, size, 3) view of `box` in an RGB picture, with a margin, and as square as the picture allows."""
        limit = np.array(picture.shape[1::-1])
        sides = np.minimum(max(float(np.max(box[2:] - box[:2])) * (1 + margin), 8.0), limit)
        corner = np.clip((box[:2] + box[2:] - sides) / 2, 0, limit - sides)
        (x1, y1), (x2, y2) = corner.astype(int), np.ceil(corner + sides).astype(int)
        blend = cv2.INTER_AREA if sides.min() > self.size else cv2.INTER_CUBIC
        return cv2.resize(picture[y1:y2, x1:x2], (self.size, self.size), interpolation=blend)

    def embed_crops(self, crops: Sequence[Array]) -> Array:
        """Unit embeddings, (N, width), of what `crop` returned."""
        vectors = in_batches(self._see, crops, 32 if self.device.type == "cpu" else 256)
        return np.array(vectors, np.float32).reshape(-1, self.width)

    def embed_regions(self, picture: Array, boxes: Array) -> Array:
        """Unit embeddings, (N, width), of (N, 4) boxes in an RGB picture."""
        return self.embed_crops([self.crop(picture, box) for box in boxes])

    def reads(self, words: str) -> bool:
        """Whether any word falls into few or long pieces of CLIP's vocabulary, as English does, unlike noise."""
        pieces = [(len(word), len(self._pieces(word))) for word in words.split()]
        return any(count <= 2 or letters / count >= 2.4 for letters, count in pieces)

    def embed_texts(self, texts: Sequence[str]) -> Array:
        """Unit embeddings, (N, width). Recent texts are remembered."""
        with self._lock:
            missing = sorted(set(texts).difference(self._texts))
            for start in range(0, len(missing), _TEXT_BATCH):
                batch = missing[start : start + _TEXT_BATCH]
                self._texts.update(zip(batch, self._encode(batch), strict=True))
            vectors = np.array([self._texts[text] for text in texts], np.float32).reshape(-1, self.width)
            for text in texts:
                self._texts.move_to_end(text)
            while len(self._texts) > _TEXTS_KEPT:
                self._texts.popitem(last=False)
        return vectors

    def _tokens(self, text: str) -> list[int]:
        """Word by word, since sentences repeat their words and the tokenizer's cleaning is slow."""
        return [piece for word in text.split() for piece in self._pieces(word)]

    @torch.inference_mode()
    def _see(self, crops: Sequence[Array]) -> Array:
        batch = torch.from_numpy(np.stack(crops)).to(self.device).permute(0, 3, 1, 2)
        visual = self._model.visual
        states = self._image_tower(visual._embeds(((batch - self._mean) / self._std).to(self._dtype)), [0])
        vectors = visual.ln_post(states[:, 0]) @ visual.proj
        return functional.normalize(vectors.float(), dim=-1).cpu().numpy()

    @torch.inference_mode()
    def _encode(self, texts: Sequence[str]) -> Array:
        """Run the text tower once over the tree of the texts' prefixes.

        The tower is causal, so a prefix that sentences share ("a photo of a person") need be computed only once.
        """
        nodes: dict[tuple[int, ...], int] = {}
        paths = []
        for text in texts:
            tokens = (self._tokenizer.sot_token_id, *self._tokens(text), self._tokenizer.eot_token_id)
            if len(tokens) > self._model.context_length:
                raise RelvizError(f"“{text[:60]}…” is longer than CLIP can read.")
            paths.append([nodes.setdefault(tokens[: end + 1], len(nodes)) for end in range(len(tokens))])
        mask = np.zeros((len(nodes), len(nodes)), bool)
        for path in paths:
            mask[np.ix_(path, path)] |= np.tri(len(path), dtype=bool)
        model = self._model
        ids, depths = torch.tensor([(prefix[-1], len(prefix) - 1) for prefix in nodes], device=self.device).T
        states = (model.token_embedding(ids) + model.positional_embedding[depths])[None]
        ends = self._text_tower(states, [path[-1] for path in paths], torch.from_numpy(mask).to(self.device))[0]
        return functional.normalize(model.ln_final(ends) @ model.text_projection, dim=-1).cpu().numpy()


shared_clip = lru_cache(maxsize=3)(Clip)
