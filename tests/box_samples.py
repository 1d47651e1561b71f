"""The same three boxes in a 320x180 picture, as each tool writes them."""

import json

import numpy as np

from relviz.scene import Media, SceneGraph, Track

BOXES = {"dog": (16, 90, 128, 171), "skateboard": (128, 135, 240, 162), "person": (112, 0, 272, 144)}
ROWS = [(number, label, *box) for number, (label, box) in enumerate(BOXES.items())]
FRAMES = (1, 2, 3)  # counted from 0, so that no file shows where its count starts
HASH = "0123456789abcdef" * 2


def lines(pattern, heading="", frames=(0,)):
    """`pattern` is formatted with each box's fields, in each frame."""
    rows = [pattern.format(**fields(*row), f0=frame, f1=frame + 1) for frame in frames for row in ROWS]
    return "\n".join([heading] * bool(heading) + rows) + "\n"


def fields(n, label, x1, y1, x2, y2):
    w, h = x2 - x1, y2 - y1
    fractions = {"X1": x1 / 320, "Y1": y1 / 180, "X2": x2 / 320, "Y2": y2 / 180}
    yolo = f"{(x1 + w / 2) / 320:g} {(y1 + h / 2) / 180:g} {w / 320:g} {h / 180:g}"
    sides = {"x1": x1, "y1": y1, "x2": x2, "y2": y2, "w": w, "h": h, "cx": x1 + w / 2, "cy": y1 + h / 2}
    return {"n": n, "n1": n + 1, "label": label, "yolo": yolo, **sides, **fractions}


def each(record):
    return [record(**fields(*row)) for row in ROWS]


def coco(images, scale=1, **more):
    annotations = [
        {
            "image_id": id,
            "category_id": n + 1,
            "bbox": [scale * side for side in (x1, y1, x2 - x1, y2 - y1)],
            "track_id": n,
        }
        for id in range(len(images))
        for n, _, x1, y1, x2, y2 in ROWS
    ]
    return {
        "images": [{"id": id, "width": 320 * scale, "height": 180 * scale, **image} for id, image in enumerate(images)],
        "annotations": annotations,
        "categories": [{"id": n + 1, "name": label} for n, label, *_ in ROWS],
        **more,
    }


def voc(name):
    box = "<bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox>"
    part = "<part><name>head</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax></bndbox></part>"
    size = "<size><width>320</width><height>180</height></size>"
    objects = lines(f"<object>{part}<name>{{label}}</name>{box}</object>")
    return f'<?xml version="1.0" encoding="utf-8"?><annotation><filename>{name}</filename>{size}{objects}</annotation>'


def percent(X1, Y1, X2, Y2, **_):
    return {"x": 100 * X1, "y": 100 * Y1, "width": 100 * (X2 - X1), "height": 100 * (Y2 - Y1), "rotation": 0}


def result(name, shift=0):
    tracks = (Track(n, label, 1.0, np.zeros(1), np.array([box], float) + shift) for n, label, *box in ROWS)
    return SceneGraph(Media(name, "image", 320, 180), tuple(tracks), ()).to_json()


SIZE = {"original_width": 320, "original_height": 180}
STUDIO_MIN = each(lambda label, **box: {**percent(**box), **SIZE, "rectanglelabels": [label]})
ULTRALYTICS = each(
    lambda n, label, x1, y1, x2, y2, **_: {
        "name": label,
        "class": n,
        "confidence": 0.9,
        "box": {"x1": x1, "y1": y1, "x2": x2, "y2": y2},
        "track_id": n + 1,
    }
)
CLASSES = "dog\nskateboard\nperson\n"
CVAT_BOX = 'xtl="{x1}" ytl="{y1}" xbr="{x2}" ybr="{y2}"'
SUPERVISION = "x_min,y_min,x_max,y_max,class_id,confidence,tracker_id,class_name,frame_index"

# Each case is some files, of which the first, or its folder if it is in one, is given.
PHOTO = {
    "coco": {"a.json": coco([{"file_name": "C:\\photos\\my photo.JPG"}, {"file_name": "other.jpg"}])},
    "coco at half the size": {"a.json": coco([{"file_name": "my photo.jpg"}], 0.5)},
    "roboflow coco": {"set/train/_annotations.coco.json": coco([{"file_name": f"my-photo_jpg.rf.{HASH}.jpg"}])},
    "roboflow yolo": {
        f"set/train/labels/my-photo_jpg.rf.{HASH}.txt": lines("{n} {yolo}"),
        "set/data.yaml": "nc: 3\nnames: ['dog', 'skateboard', 'person']",
        "set/README.roboflow.txt": "Exported",
    },
    "roboflow tensorflow": {
        "a.csv": lines(
            "my photo.jpg,320,180,{label},{x1},{y1},{x2},{y2}", "filename,width,height,class,xmin,ymin,xmax,ymax"
        )
        + "other.jpg,640,480,cat,1,1,9,9"
    },
    "roboflow retinanet": {"a.csv": lines("my photo.jpg,{x1},{y1},{x2},{y2},{label}") + "other.jpg,,,,,"},
    "roboflow answer": {
        "a.json": {
            "image": {"width": "320", "height": "180"},
            "predictions": each(
                lambda label, cx, cy, w, h, **_: {"x": cx, "y": cy, "width": w, "height": h, "class": label}
            ),
        }
    },
    "createml": {
        "a.json": [
            {
                "image": "my photo.jpg",
                "annotations": each(
                    lambda label, cx, cy, w, h, **_: {
                        "label": label,
                        "coordinates": {"x": cx, "y": cy, "width": w, "height": h},
                    }
                ),
            }
        ]
    },
    "yolo with scores": {"a.txt": lines("{n} {yolo} 0.9"), "classes.txt": CLASSES},
    "yolo outlines": {"a.txt": lines("{n} {X1} {Y1} {X2} {Y1} {X2} {Y2} {X1} {Y2} 0.9"), "classes.txt": CLASSES},
    "yolo keypoints": {"a.txt": lines("{n} {yolo} {X1} {Y1} 2 0 0 0"), "classes.txt": CLASSES},
    "yolo pose": {"a.txt": lines("{n} {yolo}" + " {X1} {Y1} 0.8" * 17 + " 0.9"), "classes.txt": CLASSES},
    "label studio yolo": {"set/labels/8a3b5c7d-my_photo.txt": lines("{n} {yolo}"), "set/classes.txt": CLASSES},
    "voc": {"a.xml": voc("my photo.jpg")},
    "voc of a renamed photo": {"set/my photo.xml": voc("IMG_1.jpg"), "set/other.xml": voc("my photo.jpg")},
    "cvat": {
        "a.xml": '<annotations><image id="0" name="my photo.jpg" width="320" height="180"><tag label="day"/>'
        '<polygon label="dog" points="16,90;128,100;50,171"/>'
        '<box label="skateboard" xtl="170.5" ytl="92.5" xbr="197.5" ybr="204.5" rotation="90"/>'
        '<ellipse label="person" cx="192" cy="72" rx="80" ry="72"/></image></annotations>'
    },
    "label studio": {
        "a.json": [
            {
                "data": {"image": "/data/upload/1/20451234-my_photo.jpg"},
                "predictions": [4],
                "annotations": [
                    {"was_cancelled": True, "result": []},
                    {
                        "result": each(lambda n, **box: {"id": f"r{n}", **SIZE, "value": percent(**box)})
                        + each(lambda n, label, **_: {"id": f"r{n}", "value": {"labels": [label]}})
                        + [{"id": "c", "value": {"choices": ["day"]}}]
                    },
                ],
            }
        ]
    },
    "label studio min": {
        "a.json": [
            {"image": "/data/local-files/?d=a/my%20photo.jpg", "label": STUDIO_MIN, "annotator": 1, "annotation_id": 1}
        ]
    },
    "label studio csv": {
        "a.csv": 'annotation_id,annotator,image,label\n1,1,my photo.jpg,"'
        + json.dumps(STUDIO_MIN).replace('"', '""')
        + '"'
    },
    "ultralytics json": {"a.json": ULTRALYTICS},
    "ultralytics csv": {
        "a.csv": lines(
            "{n},{label},{n},0.9,\"{{'x1': {x1}, 'y1': {y1}, 'x2': {x2}, 'y2': {y2}}}\"", ",name,class,confidence,box"
        )
    },
    "plain": {"a.csv": lines("{label};{x1};{y1};{w};{h}", "Label;X;Y;Width (px);Height (px)")},
    "plain with sizes too": {"a.csv": lines("{label},{x1},{y1},{x2},{y2},{w},{h}", "name,x1,y1,x2,y2,width,height")},
    "plain centres": {"a.csv": lines("{cx},{cy},{w},{h},{n},{label}", "xcenter,ycenter,width,height,class,name")},
    "plain fractions": {"a.csv": lines("{label},{X1},{X2},{Y1},{Y2}", "label,XMin,XMax,YMin,YMax")},
    "results": {
        "out/my photo.jpg.json": result("my photo.jpg"),
        "out/my photo.json": result("my photo.png", 5),
        "out/my photo.csv": "media,subject,predicate,object,score,start,end\nmy photo.png,dog,on,cat,0.5,0,0",
    },
    "visdrone, unnamed": {"a.txt": lines("{x1},{y1},{w},{h},1,{n1},0,1") + "5,5,50,50,0,0,0,0,"},
    "yolo, unnamed": {"a.txt": lines("{n} {yolo}")},
}

VIDEO = {
    "cvat mot": {
        "clip/gt/gt.txt": lines("{f1},{n1},{x1},{y1},{w},{h},1,{n1},1.0", frames=FRAMES),
        "clip/gt/labels.txt": CLASSES,
    },
    "cvat": {
        "a.xml": "<annotations><meta><task><source>clip.mp4</source></task></meta>"
        + lines(
            '<track id="{n}" label="{label}">'
            + "".join(f'<box frame="{frame}" outside="{int(frame == 4)}" {CVAT_BOX}/>' for frame in (*FRAMES, 4))
            + "</track>"
        )
        + "</annotations>"
    },
    "cvat yolo": {
        **{f"clip/obj_train_data/frame_{frame:06}.txt": lines("{n} {yolo} {n}") for frame in FRAMES},
        "clip/obj_train_data/frame_000000.txt": "",
        "clip/obj.names": CLASSES,
    },
    "ultralytics text": {
        **{f"run/labels/clip_{frame + 1}.txt": lines("{n} {yolo} 0.9 {n1}") for frame in FRAMES},
        "run/labels/other_1.txt": lines("{n} {yolo} 0.9 {n1}"),
        "run/classes.txt": CLASSES,
    },
    "ultralytics json": {"a.json": [[], ULTRALYTICS, ULTRALYTICS, ULTRALYTICS]},
    "supervision": {"a.csv": lines("{x1},{y1},{x2},{y2},{n},0.9,{n},{label},{f0}", SUPERVISION, FRAMES)},
    "supervision json": {
        "a.json": [
            dict(zip(SUPERVISION.split(","), (*box, n, "", n, label, frame), strict=True))
            for frame in FRAMES
            for n, label, *box in ROWS
        ]
    },
    "class ids and names": {
        "a.csv": lines(
            "{f1},{n},16,{label},{x1},{y1},{x2},{y2}", "frame,track_id,class_id,class_name,x1,y1,x2,y2", FRAMES
        )
    },
    "tao": {
        "a.json": coco(
            [
                {"file_name": f"val/{id}/frame{n + 1:04}.jpg", "video_id": id, "frame_index": n}
                for id in (0, 1)
                for n in FRAMES
            ],
            2,
            videos=[{"id": 0, "name": "val/LaSOT/other"}, {"id": 1, "name": "val/LaSOT/clip"}],
        )
    },
    "label studio": {
        "a.json": [
            {
                "data": {"video": "/data/upload/1/8a3b5c7d-clip.mp4"},
                "annotations": [
                    {
                        "result": each(
                            lambda label, **box: {
                                "value": {
                                    "labels": [label],
                                    "framesCount": 24,  # The interface counts 20 frames a second, and the video 10.
                                    "duration": 1.2,
                                    "sequence": [{"frame": n, "enabled": n == 3, **percent(**box)} for n in (3, 7)],
                                }
                            }
                        )
                    }
                ],
            }
        ]
    },
    "bytetrack, unnamed": {"a.txt": lines("{f1},{n1},{x1}.00,{y1},{w},{h},0.93,-1,-1,-1", frames=FRAMES)},
    "boxmot, unnamed": {"a.txt": lines("{f1},{n1},{x1},{y1},{w},{h},1,{n},0.930000", frames=FRAMES)},
    "visdrone, unnamed": {
        "set/clip.txt": lines("{f1},{n},{x1},{y1},{w},{h},1,{n1},0,1", frames=FRAMES) + "2,9,5,5,50,50,0,0,0,0",
        "set/other.txt": "1,1,1,1,5,5",
    },
    "pandas, unnamed": {"a.csv": lines("7,{f1},{n},{x1},{y1},{w},{h}", ",0,1,2,3,4,5", FRAMES)},
}


def written(folder, files):
    """Write the files, and return the path to give."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return folder / next(iter(files)).split("/")[0]
