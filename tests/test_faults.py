"""The yardstick's checks of known faults and for vendors. Those of growth are timed, so scripts/sweep runs them."""

import pytest

from helpers import JOBS, OPWEAVE, warm_up_judge
from yardstick import isolate, vendors
from yardstick.__main__ import one_line, warm_up
from yardstick.faults import files, options, precision, sizes
from yardstick.faults.__main__ import attempt

GROUPS = {
    "sizes": sizes.CHECKS,
    "precision": precision.CHECKS,
    "files": files.CHECKS,
    "options": options.CHECKS,
    "vendors": vendors.PACKS | vendors.HOSTS,
}


@pytest.mark.parametrize("group", GROUPS)
def test_every_check_holds(group, monkeypatch):
    monkeypatch.setenv("OPWEAVE", str(OPWEAVE))  # Each check runs in a folder of its own.
    checks = GROUPS[group]
    warm_up()
    warm_up_judge()
    results = isolate.each(lambda name: attempt(checks[name]), checks, JOBS)
    failures = [f"{name}: {one_line(str(error))}" for name, error in results if error]
    assert not failures, "\n" + "\n".join(sorted(failures))
