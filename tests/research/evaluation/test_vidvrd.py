import csv
import json
from collections import defaultdict
from dataclasses import replace

import pytest

from relviz.cli import main
from relviz.language.phrases import parse
from relviz.models import checkpoint
from relviz.research.datasets.vidvrd import FPS, read_splits, read_videos
from relviz.research.evaluation.videos import figures, predict
from relviz.research.evaluation.vidvrd import instances, measure
from relviz.scene import Relation
from tests.photo_support import embedder
from tests.staged import clip


def test_the_benchmarks_own_figures_are_reproduced(data):
    scenes = {scene.media.name: scene for scene in read_videos(data / "vidvrd", "test")}
    predicted = defaultdict(list)
    with (data / "vidvrd" / "evaluator_check.tsv").open() as file:
        for video, subject, predicate, object_, begin, end, score in list(csv.reader(file, delimiter="\t"))[1:]:
            span = int(begin) / FPS, int(end) / FPS
            predicted[video].append(Relation(int(subject), predicate, int(object_), float(score), *span))
    result = measure((instances(scenes[v]), instances(replace(scenes[v], relations=r))) for v, r in predicted.items())
    assert list(result.values()) == pytest.approx([40.5966, 27.1595, 35.4086, 80, 59, 48], abs=1e-4)


def test_the_shipped_checkpoint_ranks_novel_predicates_that_it_never_trained_on(data):
    """The training split's novel labels are unread by the protocol, so no test needs to gate on the test split."""
    novel = read_splits(data / "vidvrd" / "splits.json").predicates.novel
    scenes, model = read_videos(data / "vidvrd", "train")[::8], checkpoint.load("video-vidvrd")
    assert not {parse(predicate).text for predicate in novel} & set(model.config.vocabulary)
    assert figures(scenes, predict(model, embedder(), scenes, novel), novel)["mAP"] > 10


def test_sgdet_on_our_own_tracks_writes_a_submission(data, tmp_path):
    out = tmp_path / "submission.json"
    assert main(["evaluate", "vidvrd", str(data / "vidvrd"), "--task", "sgdet", "--predictions", str(out)]) == 0
    submission = json.loads(out.read_text())
    records = [record for video in submission["results"].values() for record in video]
    assert (submission["version"], len(submission["results"])) == ("VERSION 1.0", 2)
    assert records
    assert all(len(r["sub_traj"]) == len(r["obj_traj"]) == r["duration"][1] - r["duration"][0] > 0 for r in records)


def test_vidor_is_measured(data, capsys):
    assert main(["evaluate", "vidor", str(data / "vidor"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["R@100"] > 0


def test_an_untrained_combination_of_common_words_is_a_rare_label_but_no_less_true():
    analysis = clip(("bird", [100, 300, 200, 400], 150), ("bird", [300, 280, 360, 340], 150))
    phrases, model = [parse("fly behind"), parse("fly with")], checkpoint.load("video-vidvrd")
    limited = model.traces(analysis, phrases, embedder())[0].values
    for network in model.networks:
        network.head.expected.zero_()
    free = model.traces(analysis, phrases, embedder())[0].values
    untrained, trained = (limited["p_annotated"] / free["p_annotated"]).mean(axis=0)
    assert untrained < 0.8 and trained == 1 and (limited["p_true"] == free["p_true"]).all()
