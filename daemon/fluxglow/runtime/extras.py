"""What to say when an optional part of the package has not been installed."""

from collections.abc import Iterator
from contextlib import contextmanager

from fluxglow.domain.errors import FluxglowError


@contextmanager
def needing_extra(extra: str, what: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise FluxglowError(
            f"{what} needs the {extra} extra ({error.name} is missing). "
            f'In the source folder, run: pip install ".[{extra}]"'
        ) from None
