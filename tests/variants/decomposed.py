"""The operators suite on yet other samples, after run_decompositions()."""

from yardstick.suites.operators import DTYPES, suite

CASES = suite(DTYPES, 0.75, decompose=True)
