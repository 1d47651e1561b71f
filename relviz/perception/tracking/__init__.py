"""Detections on keyframes, linked into tracks by optical flow.

`motion` splits a video into stretches between keyframes. For each stretch, `tracker` predicts its tracklets' boxes
(`carry`) and assigns the detections to them (`matching`). At the end of a shot, `stitching` joins the fragments.
`linking` and `following` use the same parts for the user's own boxes.
"""
