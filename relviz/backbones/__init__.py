"""The frozen pretrained models: `clip`, the object `detector`, `siglip` and `sam`.

CLIP (`encoders`, `tower`) and DETR (`detr`, `resnet`) run from their published weights without their libraries, which
take seconds to import. `runtime` has devices and downloads.
"""
