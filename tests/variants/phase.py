"""The operators suite, on samples that lie between those which it picks."""

from yardstick.suites.operators import DTYPES, suite

CASES = suite(DTYPES, 0.5)
