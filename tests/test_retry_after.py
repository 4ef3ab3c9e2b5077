import calendar
import time

import pytest

from howsure.retry_after import parse_retry_after


@pytest.fixture(autouse=True)
def fixed_clock(monkeypatch):
    """08:49:00 UTC on 6 November 1994, in a time zone that is not UTC."""
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        patch.setattr(time, "time", lambda: calendar.timegm((1994, 11, 6, 8, 49, 0)))
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("value", "expected_seconds"),
    [
        ("120", 120),
        ("1.5", 1.5),
        # The three date formats of RFC 9110, section 5.6.7.
        ("Sun, 06 Nov 1994 08:49:37 GMT", 37),
        ("Sunday, 06-Nov-94 08:49:37 GMT", 37),
        ("Sun Nov  6 08:49:37 1994", 37),
        ("Sun, 06 Nov 1994 08:00:00 GMT", 0),
        ("Sun, 06 Nov 99999 08:49:37 GMT", 0),
        *[(invalid, 0) for invalid in ("", "soon", "-5", "nan", "inf", "²")],
    ],
)
def test_retry_after_is_seconds_or_an_http_date(value, expected_seconds):
    assert parse_retry_after({"Retry-After": value}) == expected_seconds


@pytest.mark.parametrize(("milliseconds", "expected_seconds"), [("250", 0.25), ("soon", 7)])
def test_a_valid_retry_after_ms_takes_precedence(milliseconds, expected_seconds):
    headers = {"retry-after-ms": milliseconds, "Retry-After": "7"}
    assert parse_retry_after(headers) == expected_seconds
