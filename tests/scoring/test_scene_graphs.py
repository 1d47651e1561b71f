import tracemalloc

import numpy as np
import pytest

from relviz.scoring import scene_graphs
from tests.staged import clip

TYPED = "riding, next to, moving toward, ridden by"
RIDER = ("person", [260, 60, 380, 300], 40), ("horse", [160, 160, 500, 440], 40), ("car", [900, 300, 1200, 460], 0)


def spans(scene):
    return sorted((r.subject, r.predicate, r.object, r.start, r.end, r.score) for r in scene.relations)


def test_a_video_scored_in_pieces_has_the_same_relations(detector, monkeypatch):
    analysis = clip(*RIDER, seconds=12)
    whole = detector.score(analysis, "riding, ridden by, above")
    monkeypatch.setattr(scene_graphs, "_SECTION_CELLS", 6 * 3 * 5)
    pieces = detector.score(analysis, "riding, ridden by, above")
    assert [span[:5] for span in spans(pieces)] == [span[:5] for span in spans(whole)] != []
    assert [span[5] for span in spans(pieces)] == pytest.approx([span[5] for span in spans(whole)], abs=0.01)
    for one, other in zip(whole.traces, pieces.traces, strict=True):
        np.testing.assert_allclose(one.values["score"], other.values["score"], atol=1e-4)


def test_a_crowd_keeps_only_what_is_asked_for_and_the_best_pairs_traces(detector, monkeypatch):
    monkeypatch.setattr(scene_graphs, "_SECTION_CELLS", 4000)
    monkeypatch.setattr(scene_graphs, "_TRACE_CELLS", 2000)
    crowd = [("person", [100 * n, 400, 100 * n + 80, 700], 0) for n in range(6)]
    peaks = []
    for seconds in (20, 80):
        analysis = clip(*((label, box, 0) for label, box, _ in RIDER), *crowd, fps=2, seconds=seconds)
        tracemalloc.start()
        scene = detector.score(analysis, TYPED, min_score=0, top=20)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert len(scene.relations) == 20 and 0 < len(scene.traces) < 9 * 8
        assert (scene.relations[0].subject, scene.relations[0].object) in {(t.subject, t.object) for t in scene.traces}
    assert peaks[1] < 1.5 * peaks[0]


def test_scoring_reports_its_progress_and_can_be_cancelled(detector, monkeypatch):
    monkeypatch.setattr(scene_graphs, "_BATCH_PAIRS", 12)
    reports = []

    def cancel(stage, done):
        reports.append(done)
        if done > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        detector.score(clip(*RIDER, seconds=8), TYPED, progress=cancel)
    assert reports == sorted(reports) and reports[0] == 0 and 0.5 < reports[-1] < 0.7


def test_furniture_that_stands_still_moves_toward_nothing(detector):
    still = clip(("chair", [200, 300, 400, 600], 0), ("couch", [600, 300, 1100, 600], 0))
    scene = detector.score(still, "moving toward, moving past, moving away from", min_score=0)
    assert max(trace.values["score"].max() for trace in scene.traces) < 0.1


def test_the_static_map_holds_clips_own_prompts(detector):
    """The prompts are made again with open_clip, and compared with the network's vector for the pair."""
    open_clip, torch = pytest.importorskip("open_clip"), pytest.importorskip("torch")
    from relviz.backbones.text_embedder import EVERYDAY_WORDS
    from relviz.models.windows import cut, labels_in, moments

    texts, analysis = ["walking behind", "sitting behind", "riding", "zorbing"], clip(*RIDER[:2])
    name = "hf-hub:timm/vit_base_patch32_clip_224.openai"
    tokens = open_clip.get_tokenizer(name)([f"a photo of {text}" for text in (*texts, *EVERYDAY_WORDS)])
    with torch.no_grad():
        embeddings = open_clip.create_model(name).encode_text(tokens, normalize=True)
    prompts = torch.nn.functional.normalize(embeddings[: len(texts)] - embeddings[len(texts) :].mean(dim=0), dim=1)

    scorer, every = detector.scorers["video"], moments(analysis)
    windows = cut(analysis, every, scorer.embedder)
    mirrored = type(windows)(
        **vars(windows) | {"boxes": windows.boxes[..., [2, 1, 0, 3]] * torch.tensor([-1, 1, -1, 1])}
    )
    pairs = sum(scorer.video.networks[0](view).pairs.relations for view in (windows, mirrored)) / 2
    trace = detector.score(analysis, texts, min_score=0).traces[0]
    assert labels_in(every)[:2] == ["person", "horse"]
    np.testing.assert_allclose(trace.values["static"], (pairs @ prompts.T)[::2], atol=2e-3)
    assert np.abs(trace.values["static"] - trace.values["dynamic"]).max() > 1e-2
