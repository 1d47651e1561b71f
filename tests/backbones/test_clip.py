import json
import random

import numpy as np
import open_clip
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from safetensors.torch import load_file

from relviz.backbones import clip as clip_module
from relviz.backbones.clip import BACKBONES, Clip
from relviz.backbones.encoders import Tokenizer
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


@pytest.fixture(scope="module")
def tokenizers():
    return Tokenizer(fetch(BACKBONES["ViT-B/32"], ["tokenizer.json"]) / "tokenizer.json"), open_clip.SimpleTokenizer()


@given(st.lists(st.text(st.characters(categories=["L", "M", "N", "P", "S"]), min_size=1, max_size=8), max_size=4))
@example(["Café’s", "T-shirt", "R&amp;D", "ＴＶ", "ﬁsh", "cafÃ©", "1984", "isn't", "狗", "🐕", "<|endoftext|>"])
def test_words_become_the_tokens_that_open_clip_gives(tokenizers, words):
    ours, theirs = tokenizers
    pieces = [piece for word in words for piece in theirs.encode(word)]
    assert ours(" ".join(words)) == (theirs.sot_token_id, *pieces, theirs.eot_token_id)


def test_a_sentences_embedding_depends_neither_on_its_batch_nor_on_what_is_remembered(perceiver, monkeypatch):
    monkeypatch.setattr(clip_module, "_TEXTS_KEPT", 0)
    monkeypatch.setattr(perceiver.clip, "_texts", {})
    words, rng = "a photo of person dog riding feeding the horse".split(), random.Random(0)
    texts = [" ".join(rng.choices(words, k=rng.randint(1, 6))) for _ in range(60)]
    together = perceiver.clip.embed_texts(texts)
    for index in range(0, len(texts), 12):
        assert np.abs(perceiver.clip.embed_texts([texts[index]]) - together[index]).max() < 2e-6
    assert len(perceiver.clip._texts) == 1
