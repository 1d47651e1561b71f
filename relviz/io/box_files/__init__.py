"""The user's own boxes, from the files that labelling tools, detectors and trackers write.

A reader in `formats` turns a file into entries, one for each photo or video. `lookup` finds the entry of the media at
hand, and `tracks` turns it into tracks.
"""

from relviz.io.box_files.entries import UNNAMED
from relviz.io.box_files.reading import serves_many
from relviz.io.box_files.tracks import Unlinked, check_fit, read_tracks

__all__ = ["UNNAMED", "Unlinked", "check_fit", "read_tracks", "serves_many"]
