import pytest


@pytest.fixture
def record_figure(capsys):
    def record(line):
        with capsys.disabled():
            print(f"\n{line}")

    return record
