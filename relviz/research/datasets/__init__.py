"""Readers that turn annotated data sets into scene graphs."""
