import json
import string
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers as hf
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from relviz.backbones import detector as detector_module
from relviz.backbones.clip import Clip
from relviz.backbones.detections import Detections, distinct
from relviz.backbones.detector import DEFAULT_DETECTOR, ObjectDetector
from relviz.backbones.detr import RESNET
from relviz.backbones.families import on_detr_scale
from relviz.backbones.resnet import FoldedResNet
from relviz.backbones.runtime import fetch
from relviz.backbones.weights import under
from relviz.boxes import iou
from relviz.errors import RelvizError
from relviz.perception.perceiver import Perceiver
from tests.clips import BOX, COFFEE, DOGS, picture

CPU = torch.device("cpu")
PHOTOS = [picture(DOGS, (400, 300))[:, ::-1], picture(COFFEE, (300, 200))[:, ::-1]]
LABELS = {"id2label": {0: "person", 1: "dog", 2: "traffic_light"}}
LAYERS = {"encoder_layers": 1, "decoder_layers": 2, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32, "d_model": 32}
TOWER = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}


def resnet(*stages):
    return hf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16, 32, 32], depths=[1] * 4, out_indices=list(stages))


def tokenizer():
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", *string.ascii_lowercase]
    words += [f"##{letter}" for letter in string.ascii_lowercase]
    return hf.BertTokenizer({word: index for index, word in enumerate(words)})


def detr():
    config = hf.DetrConfig(backbone_config=resnet(4), num_queries=12, **LAYERS, **LABELS)
    return hf.DetrForObjectDetection(config), hf.DetrImageProcessor()


def rt_detr(config=hf.RTDetrV2Config, model=hf.RTDetrV2ForObjectDetection):
    sizes = {"encoder_in_channels": [16, 32, 32], "encoder_hidden_dim": 32, "decoder_in_channels": [32] * 3}
    built = model(config(backbone_config=resnet(2, 3, 4), num_queries=12, **sizes, **LAYERS, **LABELS))
    return built, hf.RTDetrImageProcessor(size={"height": 128, "width": 128})


def d_fine():
    return rt_detr(hf.DFineConfig, hf.DFineForObjectDetection)


def owl():
    text = {**TOWER, "vocab_size": 64}
    config = hf.Owlv2Config(text_config=text, vision_config={**TOWER, "image_size": 64}, projection_dim=32)
    processor = hf.Owlv2Processor(hf.Owlv2ImageProcessor(size={"height": 64, "width": 64}), tokenizer())
    return hf.Owlv2ForObjectDetection(config), processor


def dino():
    text = hf.BertConfig(vocab_size=64, **TOWER)
    config = hf.GroundingDinoConfig(backbone_config=resnet(2, 3, 4), text_config=text, num_queries=12, **LAYERS)
    images = hf.GroundingDinoImageProcessor(size={"shortest_edge": 128, "longest_edge": 192})
    return hf.GroundingDinoForObjectDetection(config), hf.GroundingDinoProcessor(images, tokenizer())


def saved(build, folder):
    torch.manual_seed(0)
    model, processor = build()
    model.eval().save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor


@pytest.mark.parametrize("build", [detr, rt_detr, d_fine, owl, dino])
def test_other_detectors_give_boxes_within_each_picture(tmp_path, build):
    saved(build, tmp_path)
    detector = ObjectDetector(str(tmp_path), CPU)
    for photo, found in zip(PHOTOS, detector.detect(PHOTOS, pixels=128 * 128, names=["kettle"]), strict=True):
        assert len(found) and (np.diff(found.scores) <= 0).all() and 0 <= found.scores[-1] <= found.scores[0] <= 1
        assert (found.boxes >= 0).all() and (found.boxes[:, 2:] <= photo.shape[1::-1]).all()
        names = [*detector.classes, "kettle"] if build in (owl, dino) else ["person", "dog", "traffic light"]
        assert found.chances.shape[1] == len(names)
        assert found.labels.tolist() == [names[best] for best in found.chances.argmax(axis=1)]


@pytest.mark.parametrize("build", [detr, rt_detr, owl])
def test_the_best_box_is_that_of_the_models_own_post_processing(tmp_path, build):
    model, processor = saved(build, tmp_path)
    detector, photo = ObjectDetector(str(tmp_path), CPU, exact=True), picture(size=(128, 96 if build is owl else 128))
    with torch.no_grad():
        if build is owl:
            texts = [[f"a photo of a {name}" for name in detector.classes]]
            text = processor.tokenizer(
                texts[0], padding="max_length", max_length=16, truncation=True, return_tensors="pt"
            )
            output = model(
                text.input_ids, processor(images=photo, return_tensors="pt").pixel_values, text.attention_mask
            )
            processor = processor.image_processor
        else:
            output = model(processor(photo, do_resize=False, return_tensors="pt").pixel_values)
    theirs = processor.post_process_object_detection(output, threshold=0, target_sizes=[photo.shape[:2]])[0]
    boxes = theirs["boxes"].numpy().clip(0, np.tile(photo.shape[1::-1], 2))
    ours = detector.detect([photo], pixels=128 * 128)[0]
    same = np.abs(boxes - ours.boxes[0]).max(axis=1) < 0.1
    score = theirs["scores"].numpy()[same].max()
    expected = score if build is detr else on_detr_scale(np.array([[score]]), model.config.model_type)[0][0]
    assert ours.scores[0] == pytest.approx(expected, abs=1e-4)


def test_a_folder_that_is_no_detector_gets_a_sentence(tmp_path):
    saved(detr, tmp_path)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(RelvizError, match="not an object detector"):
        ObjectDetector(str(tmp_path), CPU)


def assert_alike(found, true, least=0.9):
    for ours, theirs in zip(found, true, strict=True):
        sure = theirs[theirs.scores > 0.95]
        agreement = iou(sure.boxes[:, None], ours.boxes) * (sure.labels[:, None] == ours.labels) * (ours.scores > 0.8)
        assert len(sure) >= 2 and agreement.max(axis=1).min() > least


def test_the_fast_forms_find_what_float32_finds(perceiver, monkeypatch):
    true = ObjectDetector(None, CPU, exact=True).detect(PHOTOS, pixels=320 * 416)
    assert_alike(perceiver.detector.detect(PHOTOS, pixels=320 * 416), true)
    monkeypatch.setattr(detector_module, "has_onednn", lambda device: False)
    assert_alike(ObjectDetector(None, CPU).detect(PHOTOS, pixels=320 * 416), true, 0.95)
    monkeypatch.setattr(detector_module, "compute_dtype", lambda device: torch.float32)
    for ours, theirs in zip(ObjectDetector(None, CPU).detect(PHOTOS, pixels=320 * 416), true, strict=True):
        assert np.allclose(ours.boxes, theirs.boxes, atol=0.05) and np.allclose(ours.chances, theirs.chances, atol=1e-3)


def test_the_stored_calibration_is_that_of_the_example_photos(perceiver):
    weights = load_file(fetch(DEFAULT_DETECTOR, ["model.safetensors"]) / "model.safetensors")
    measured = perceiver.detector._calibration(FoldedResNet("resnet50", under(weights, RESNET), torch.float32, CPU))
    assert measured == detector_module._CALIBRATIONS[DEFAULT_DETECTOR]


def test_a_copy_of_detr_finds_the_same_and_a_damaged_one_gets_a_sentence(perceiver, tmp_path):
    folder = fetch(DEFAULT_DETECTOR, ["model.safetensors"])
    for name in ("config.json", "preprocessor_config.json"):
        (tmp_path / name).write_bytes((folder / name).read_bytes())
    weights = load_file(folder / "model.safetensors")
    save_file(weights, tmp_path / "model.safetensors")
    ours, theirs = (one.detect(PHOTOS[:1])[0] for one in (ObjectDetector(str(tmp_path), CPU), perceiver.detector))
    assert np.array_equal(ours.boxes, theirs.boxes)
    (tmp_path / "model.safetensors").unlink()
    save_file(
        {name: value for name, value in weights.items() if "layer3.5" not in name}, tmp_path / "model.safetensors"
    )
    with pytest.raises(RelvizError, match="lacks some of a detector's weights"):
        ObjectDetector(str(tmp_path), CPU)
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(RelvizError, match="not an object detector"):
        ObjectDetector(str(tmp_path), CPU)


def test_the_default_models_import_none_of_the_slow_libraries():
    script = "import sys, relviz; relviz.detect(sys.argv[1]); print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", script, COFFEE], capture_output=True, text=True, check=True)
    assert not {"open_clip", "timm", "torch._dynamo", "torchvision", "transformers"} & set(imported.stdout.split())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_agrees_with_the_cpu(perceiver):
    cuda = torch.device("cuda")
    on_gpu = Perceiver(ObjectDetector(None, cuda), Clip(perceiver.clip.name, cuda))
    assert_alike(on_gpu.detector.detect(PHOTOS * 5), perceiver.detector.detect(PHOTOS) * 5)
    box = np.array([[40.0, 40, 300, 260]])
    assert on_gpu.clip.embed_regions(PHOTOS[0], box)[0] @ perceiver.clip.embed_regions(PHOTOS[0], box)[0] > 0.99
    ours, theirs = on_gpu.analyze(BOX, end=3).tracks, perceiver.analyze(BOX, end=3).tracks
    for track in (track for track in theirs if track.score > 0.9):
        assert max(np.nan_to_num(iou(track.boxes, other.boxes_at(track.times))).mean() for other in ours) > 0.8


def detections(*rows):
    labels, scores, boxes = zip(*rows, strict=True)
    return Detections(np.array(boxes, float), np.array(labels, object), np.array(scores), np.zeros((len(rows), 1)))


@pytest.mark.parametrize(
    ("second", "kept"),
    [
        (("truck", 0.95, (2, 2, 100, 100)), False),
        (("car", 0.6, (0, 0, 50, 60)), False),
        (("car", 0.98, (0, 0, 50, 60)), True),
        (("person", 0.95, (0, 0, 100, 85)), True),
        (("car", 0.6, (80, 0, 180, 100)), True),
    ],
)
def test_one_object_keeps_one_box(second, kept):
    assert len(distinct(detections(second, ("car", 0.99, (0, 0, 100, 100))))) == 1 + kept


@pytest.mark.parametrize(
    ("others", "kept"),
    [
        ([(0.98, (15, 0, 110, 300))], 2),
        ([(0.84, (12, 0, 113, 300))], 2),
        ([(0.92, (20, 0, 100, 300))], 1),
        ([(0.87, (0, 0, 111, 400))], 1),
        ([(0.98, (2, 0, 100, 300))], 1),
        ([(0.6, (12, 0, 113, 300))], 1),
        ([(0.8, (0, 0, 100, 100))], 1),
        ([(0.98, (25, 0, 125, 300)), (0.88, (0, 0, 125, 300))], 2),
    ],
)
def test_two_people_who_hug_keep_a_box_each_and_no_more(others, kept):
    rows = [("person", score, box) for score, box in [(0.99, (0, 0, 100, 300)), *others]]
    assert len(distinct(detections(*rows))) == kept


@given(
    st.lists(
        st.tuples(st.sampled_from(["cup", "person"]), st.floats(0, 1), *[st.integers(1, 9)] * 4),
        min_size=1,
        max_size=12,
    )
)
def test_suppression_keeps_the_best_and_settles(rows):
    found = detections(*((label, score, (x, y, x + w, y + h)) for label, score, x, y, w, h in rows))
    once = distinct(found)
    assert once.scores[0] == found.scores.max() and np.array_equal(distinct(once).boxes, once.boxes)
