import json

from relviz.research.datasets.visual_genome import read_visual_genome


def record(image_id, predicate="ON "):
    subject = {"object_id": 1, "names": ["Cup"], "synsets": [], "x": 10, "y": 20, "w": 30, "h": 40}
    target = {"object_id": 2, "name": "table", "x": 0, "y": 50, "w": 200, "h": 100}
    return {"image_id": image_id, "relationships": [{"predicate": predicate, "subject": subject, "object": target}]}


def test_the_official_file_is_split_and_pruned_by_its_training_part(tmp_path):
    (tmp_path / "relationships.json").write_text(json.dumps([*map(record, range(9)), record(9, "orbiting")]))
    (tmp_path / "image_data.json").write_text(json.dumps([{"image_id": 7, "width": 800, "height": 600}]))
    train, test = (read_visual_genome(tmp_path, split) for split in ("train", "test"))
    assert len(train) == 7
    assert [[relation.predicate for relation in scene.relations] for scene in test] == [["on"], ["on"], []]
    assert (test[0].media.name, test[0].media.width) == ("7.jpg", 800)
    assert (test[0].objects[0].label, test[0].objects[0].boxes.tolist()) == ("cup", [[10, 20, 40, 60]])


def test_the_real_subset(data):
    scenes = read_visual_genome(data / "visual_genome", "test")
    assert (len(scenes), sum(len(scene.relations) for scene in scenes)) == (62, 768)
