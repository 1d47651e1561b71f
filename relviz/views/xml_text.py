"""XML that is well formed whatever users typed."""

import re
from xml.etree import ElementTree

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def xml_text(root: ElementTree.Element) -> str:
    """An indented document, in which the characters that XML forbids are replaced."""
    ElementTree.indent(root)
    return _NOT_IN_XML.sub("\ufffd", f"<?xml version='1.0' encoding='utf-8'?>\n{ElementTree.tostring(root, 'unicode')}")
