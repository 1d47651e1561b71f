"""CVAT's own XML 1.1, "for images" and "for video". Its frames count from 0."""

from xml.etree.ElementTree import Element

from relviz.errors import RelvizError
from relviz.io.box_files.entries import Corners, Entry, around, from_centre, from_corner, rotated
from relviz.io.box_files.formats.records import stated_size, xml_size
from relviz.io.tables import parse_number


def read(root: Element, name: str) -> list[Entry]:
    source = root.findtext("meta//source", "").strip()
    if root.find("image") is not None:
        from_video = root.findtext("meta//mode") == "interpolation"
        return [_picture(image, source, from_video) for image in root.iterfind("image")]
    if len(root.findall("meta/project/tasks/task")) > 1:
        raise RelvizError(f"{name} holds a whole project, whose videos share their frame numbers: export each task.")
    video = Entry(source, xml_size(root.find("meta//original_size")), sequence=True, first_frame=0)
    for number, track in enumerate(root.iterfind("track")):
        for shape in track:
            if shape.get("outside") != "1" and (corners := _corners(shape)):
                frame = parse_number(shape.get("frame", ""))
                video.add(corners, track.get("label", ""), id=track.get("id", number), frame=frame)
    return [video]


def _picture(image: Element, source: str, from_video: bool) -> Entry:
    entry = Entry(
        image.get("name", ""), stated_size(*(parse_number(image.get(side, "0")) for side in ("width", "height")))
    )
    if from_video:
        entry.video, entry.frame, entry.first_frame = source, int(image.get("id", "")), 0
    for shape in image:
        if shape.get("outside") != "1" and (corners := _corners(shape)):
            entry.add(corners, shape.get("label", ""), id=shape.findtext("attribute[@name='track_id']"))
    return entry


def _corners(shape: Element) -> Corners | None:
    """The box around a shape. Tags, points, lines, skeletons and cuboids have none."""

    def numbers(names: str) -> list[float]:
        return [parse_number(shape.get(name, "")) for name in names.split()]

    match shape.tag:
        case "box":
            corners = around(numbers("xtl ytl xbr ybr"))
        case "polygon":
            corners = around([float(side) for side in shape.get("points", "").replace(";", ",").split(",")])
        case "ellipse":
            x, y, across, down = numbers("cx cy rx ry")
            corners = from_centre(x, y, 2 * across, 2 * down)
        case "mask":
            corners = from_corner(*numbers("left top width height"))
        case _:
            return None
    return rotated(corners, parse_number(shape.get("rotation", "0")))
