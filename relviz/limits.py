"""The largest inputs that relviz takes. docs/limits.md explains them."""

MAX_PREDICATES = 500
MAX_OBJECT_NAMES = 200
MAX_PHRASE_CHARACTERS = 100
