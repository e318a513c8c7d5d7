"""Where an agent's definition comes from."""

from typing import NamedTuple


class Origin(NamedTuple):
    """Both are None for an agent that the file defines."""

    template: str | None = None
    variables: str | None = None
    """A JSON object."""
