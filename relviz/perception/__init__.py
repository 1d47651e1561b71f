"""From pixels to tracks and CLIP features.

Start at `perceiver`, which hands a photo to `photos` and a video to `videos`. The thresholds are in `settings`.
"""
