"""Where the shipped samples and notebooks are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent


def shipped(folder: str) -> Path:
    """`data` or `notebooks`: inside the package in a wheel, beside it in a checkout."""
    bundled = _PACKAGE / "bundled" / folder
    return bundled if bundled.is_dir() else _PACKAGE.parent / folder
