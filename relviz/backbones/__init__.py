"""The pretrained models, CLIP and the detector, with their devices and downloads."""
