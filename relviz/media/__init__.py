"""Photos and videos in, H.264 out."""

from relviz.media.opening import SUFFIXES, Source, media_files, open_media
from relviz.media.photo import Photo
from relviz.media.video import Frame, Video
from relviz.media.writing import playable, write_video

__all__ = ["SUFFIXES", "Frame", "Photo", "Source", "Video", "media_files", "open_media", "playable", "write_video"]
