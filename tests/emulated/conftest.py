import pytest


def pytest_runtest_logreport(report):
    if report.failed:  # at once, since the end of the run may be an hour away
        print(f"\n{report.longreprtext[-3000:]}", flush=True)


@pytest.fixture
def record_figure(capsys):
    def record(line):
        with capsys.disabled():
            print(f"\n{line}")

    return record
