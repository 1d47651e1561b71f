"""DCRAN, the video model: one module for each part of the paper."""
