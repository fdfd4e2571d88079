import gc
import os
import signal

import pytest

pytest.register_assert_rewrite("support")

from support.expected import PLANS  # noqa: E402
from support.machine import ARM_MACHINES, EMULATED  # noqa: E402
from support.process import DEFAULT_RATE  # noqa: E402


def pytest_configure():
    """`nohup`, a shell's `&` and `perf record` make us ignore these signals, and the programs that
    we start would inherit that. A handler that does nothing is not inherited."""
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGUSR2:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_collection_modifyitems(items):
    """A long test that came last would keep one worker busy while the others have nothing to do."""
    items.sort(key=lambda item: item.get_closest_marker("long") is None)


def pytest_collection_finish():
    """Reading profiles makes many objects. Each collection of them would scan pytest's own too."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def own_directory(tmp_path, monkeypatch):
    """Each test, and each program that it starts, works in an empty directory."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True, params=list(ARM_MACHINES) if EMULATED else None)
def machine(request, monkeypatch):
    if not EMULATED:
        return None
    page, processor = ARM_MACHINES[request.param]
    monkeypatch.setenv("QEMU_PAGESIZE", str(page))
    monkeypatch.setenv("QEMU_CPU", processor)
    return page, processor


@pytest.fixture(params=[1, DEFAULT_RATE], ids=["exact", "sampled"])
def rate(request):
    return request.param


@pytest.fixture(params=list(PLANS))
def plan(request):
    """Takes the place of `rate` in a test whose point is that something is counted rightly."""
    return PLANS[request.param]


@pytest.fixture(scope="session", params=["chromium", "firefox"])
def browser_process(request):
    from support.browser import BROWSERS
    with BROWSERS[request.param]() as driver:
        yield driver


@pytest.fixture
def browser(browser_process):
    """A wide, light window. The test fails if a page logs an error."""
    browser_process.present(1400, "light")
    yield browser_process
    browser_process.get("about:blank")
    assert browser_process.errors() == []


@pytest.fixture(autouse=True)
def deadline():
    """A test that waits for a line which never comes fails, and does not hang."""
    asked_for = sum(int(os.environ.get(name, 0)) for name in ["SOAK_SECONDS", "FUZZ_SECONDS"])
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the test ran out of time"))
    signal.alarm(400 + asked_for)
    yield
    signal.alarm(0)
