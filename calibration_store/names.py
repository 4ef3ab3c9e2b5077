"""The rule for a calibration's name."""

import re

from calibration_store.errors import InvalidName


def check_name(name: str) -> None:
    """Raise `InvalidName` unless a calibration can have this name."""
    if not re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name):
        raise InvalidName(
            f"{name[:80]!r} cannot name a calibration. "
            "Use 1 to 64 of the letters A-Z and a-z, digits, '_', '-' and '.'."
        )
