"""The first few random programs. random_programs.py runs any number."""

from random_programs import try_seeds


def test_random_programs_match_pytorch(tmp_path):
    found = [verdict for verdict in try_seeds(range(20), tmp_path) if verdict.kind != "uncaptured"]
    failures = [f"{verdict.kind}: {verdict.detail}" for verdict in found if verdict.kind != "pass"]
    assert not failures, "\n\n".join(failures)
    assert len(found) >= 15
