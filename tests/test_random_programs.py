"""The first random programs. `python -m random_programs` runs any number."""

from collections import Counter

from helpers import JOBS
from random_programs.score import DEFECTS, score_saved, worst
from random_programs.search import capture_missing, default_cache, describe, search

SEEDS = range(60)
# PyTorch's guard for a size of min(m, n) reads like the branch `if m != n`, so the model checks it.
NEEDLESS_CHECKS = {18}


def test_random_programs_match_pytorch():
    capture_missing(SEEDS, default_cache(), JOBS)
    found = list(search(SEEDS, default_cache(), score_saved, JOBS))
    verdicts = [(program, worst(findings)) for program, findings in found]
    assert {program.seed for program, finding in verdicts if finding.kind == "needless"} == NEEDLESS_CHECKS
    defects = [describe(*pair) for pair in verdicts if pair[1].kind in DEFECTS and pair[1].kind != "needless"]
    assert not defects, "\n".join(defects)
    runs = Counter(finding.kind for _, findings in found for finding in findings)
    assert runs["pass"] >= 0.8 * runs.total() and runs["refused"] <= 2, runs
