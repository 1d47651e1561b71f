"""Photos and videos in, H.264 out."""

from relviz.io.media.frame import Frame
from relviz.io.media.opening import SUFFIXES, Source, check_media, media_files, open_media, pictures_at
from relviz.io.media.photo import Photo
from relviz.io.media.preview import Preview, make_preview
from relviz.io.media.video import Video
from relviz.io.media.writing import playable, write_video

__all__ = [
    "SUFFIXES",
    "Frame",
    "Photo",
    "Preview",
    "Source",
    "Video",
    "check_media",
    "make_preview",
    "media_files",
    "open_media",
    "pictures_at",
    "playable",
    "write_video",
]
