"""The stage that reads the pixels, and turns a relation model's output into the probability that is reported."""
