import json

import numpy as np
import open_clip
import torch
from safetensors.torch import load_file

from relviz.backbones.clip import BACKBONES, Clip
from relviz.backbones.runtime import compute_dtype, fetch, has_onednn
from relviz.io.files import ASSETS
from relviz.io.media import open_media


@torch.no_grad()
def test_both_towers_agree_with_open_clips_own(detector):
    clip = detector.perceiver.clip
    folder = fetch(BACKBONES[clip.name], ["open_clip_config.json", "open_clip_model.safetensors"])
    config = json.loads((folder / "open_clip_config.json").read_bytes())
    model = open_clip.CLIP(**config["model_cfg"]).eval()
    model.load_state_dict(load_file(folder / "open_clip_model.safetensors"))

    texts = ["a photo of a quokka", "a photo of a quokka eating a leaf", "quokka"]
    assert np.allclose(clip.embed_texts(texts), model.encode_text(open_clip.tokenize(texts), normalize=True), atol=1e-5)

    picture = open_media(ASSETS / "two_dogs.jpg").pixels
    crops = [clip.crop(picture, np.array(box)) for box in ([0, 0, 300, 300], [100, 150, 250, 260])]
    mean, std = (torch.tensor(config["preprocess_cfg"][key]) for key in ("mean", "std"))
    batch = ((torch.from_numpy(np.stack(crops)) / 255 - mean) / std).permute(0, 3, 1, 2)
    true = model.encode_image(batch, normalize=True).numpy()
    assert np.allclose(Clip(clip.name, clip.device, exact=True).embed_crops(crops), true, atol=1e-4)
    in_8_bits = has_onednn(clip.device) and compute_dtype(clip.device) == torch.float32
    assert (clip.embed_crops(crops) * true).sum(axis=1).min() > (0.98 if in_8_bits else 0.998)
