"""Runs the tests that ship in numba-cuda's wheel. Any arguments go to pytest, such as `-k atomics`."""

import contextlib
import importlib.metadata
import sys
import tempfile

import pytest


class Tally:
    """A pytest plugin that names each test that fails, once however many of its subtests do."""

    def __init__(self):
        self.passed = set()
        self.failed = set()

    @pytest.fixture(scope="class")
    def initialize_from_pytest_config(self, request):
        """The tests expect this of their project's conftest.py, which is not in the wheel."""
        request.cls._dump_failed_filechecks = False

    def pytest_runtest_logreport(self, report):
        name = report.nodeid.rpartition("/")[2].replace(".py::", "::").replace(" ", "")
        if report.failed:
            self.failed.add(name)
        elif report.passed and getattr(report, "when", "") == "call":
            self.passed.add(name)

    pytest_collectreport = pytest_runtest_logreport


def main():
    tally = Tally()
    folder = importlib.metadata.distribution("numba-cuda").locate_file("numba_cuda")
    # Some tests write files where they stand.
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        options = ["--import-mode=importlib", "-p", "no:cacheprovider", "--continue-on-collection-errors", "--tb=short"]
        # Child processes import the tests by name, which must therefore start with `numba`.
        options += ["-o", "consider_namespace_packages=true", "-o", f"pythonpath={folder}"]
        options += [f"--rootdir={folder}", f"--ignore={folder}/numba/cuda/tests/benchmarks"]
        pytest.main([*options, "--pyargs", "numba.cuda.tests", *sys.argv[1:]], [tally])
    for name in sorted(tally.failed):
        print("FAIL", name)
    print(len(tally.passed - tally.failed), "passed,", len(tally.failed), "failed")
    return bool(tally.failed)


if __name__ == "__main__":
    sys.exit(main())
