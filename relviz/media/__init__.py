"""Photos and videos in, H.264 out."""
