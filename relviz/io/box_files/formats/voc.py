"""Pascal VOC XML, as LabelImg, Roboflow and CVAT write it: one file for each picture."""

from xml.etree.ElementTree import Element

from relviz.io.box_files.entries import Entry
from relviz.io.box_files.formats.records import xml_size
from relviz.io.tables import parse_number


def read(root: Element) -> Entry:
    """An object's parts, such as a person's hands, are left out."""
    entry = Entry(root.findtext("filename", "").strip(), xml_size(root.find("size")))
    for item in root.iterfind("object[bndbox]"):
        x1, y1, x2, y2 = (
            parse_number(item.findtext(f"bndbox/{side}", "")) for side in ("xmin", "ymin", "xmax", "ymax")
        )
        # ImageNet VID and CVAT each have a place for a track's id.
        id = item.findtext("trackid") or item.findtext("attributes/attribute[name='track_id']/value")
        entry.add((x1, y1, x2, y2), item.findtext("name", ""), id=id)
    return entry
