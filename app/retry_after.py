"""The delay that an HTTP response requests before a retry."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz


def parse_retry_after(headers: Mapping[str, str]) -> float:
    """Return seconds from `retry-after-ms`, else `Retry-After`; 0 if absent, invalid or past."""
    for name, units_per_second in (("retry-after-ms", 1000), ("Retry-After", 1)):
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value := headers.get(name, "").strip()):
            return float(value) / units_per_second
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(value):
            return max(mktime_tz(date) - time.time(), 0)
    return 0
