import pytest
from support.timing import Way, in_public_directory


@pytest.fixture
def way(request, monkeypatch, own_directory):
    with in_public_directory(monkeypatch):
        yield Way(getattr(request, "param", "unprivileged"))
