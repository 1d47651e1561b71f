"""The one error that users are meant to read."""

from pydantic import ValidationError


class RelvizError(Exception):
    """A problem that the user can fix. The message is one sentence that names the cause."""


def first_problem(error: ValidationError) -> str:
    """Where a file first departs from its schema and how, such as "objects.0.label: Field required"."""
    problem = error.errors()[0]
    place = ".".join(str(step) for step in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message
