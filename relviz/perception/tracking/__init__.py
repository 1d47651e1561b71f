"""Detections on keyframes, linked into tracks by optical flow."""
