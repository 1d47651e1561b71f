"""Typed text, read as phrases."""
