"""From pixels to tracks and CLIP features."""
