"""How large a report of 100,000 stacks is, and how soon a reader can use it in Chromium."""

import os
import subprocess
import time
from pathlib import Path

from analyzer import write_profile
from measure import BUILD, ROUNDS, print_table, scratch, summary
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

SOURCE = Path(__file__).resolve().parent / "programs" / "templates.cc"
# Each script ends once the frame that shows its result has been drawn.
DRAWN = "requestAnimationFrame(() => setTimeout(() => arguments[0](performance.now() - begun)));"
OPENING = "const begun = 0; while (!document.querySelector('.box')) await new Promise(setTimeout);"
ACTIONS = {
    "Other type": "document.querySelector('button[data-type=alloc_objects]').click();",
    "Search": "const field = document.querySelector('.flame input'); field.value = 'e1';"
              "field.dispatchEvent(new Event('input'));",
    "Invert": "document.querySelector('.invert').click();"}


def open_browser() -> webdriver.Chrome:
    options = webdriver.ChromeOptions()
    for argument in ["--headless", "--disable-dev-shm-usage", "--window-size=1400,900",
                     "--host-resolver-rules=MAP * ~NOTFOUND",
                     *(["--no-sandbox"] if os.geteuid() == 0 else [])]:
        options.arguments.append(argument)
    return webdriver.Chrome(service=Service("chromedriver"), options=options)


def time_in(browser: webdriver.Chrome, page: Path) -> list[float]:
    browser.get(page.as_uri())
    scripts = [OPENING, *(f"const begun = performance.now(); {each}" for each in ACTIONS.values())]
    return [browser.execute_async_script(script + DRAWN) / 1e3 for script in scripts]


def measure(name: str, profile: Path) -> list[str]:
    page = profile.with_suffix(".html")
    heapprof = BUILD / "heapprof"
    stacks = subprocess.run([heapprof, "flame", "--folded", "--sample-index", "alloc_objects",
                             profile], capture_output=True, check=True).stdout.count(b"\n")
    begun = time.monotonic()
    subprocess.run([heapprof, "report", "-o", page, profile], check=True)
    seconds = time.monotonic() - begun
    rounds = []
    for _ in range(ROUNDS):
        with open_browser() as browser:
            rounds.append(time_in(browser, page))
            is_whole = "To fit" not in browser.execute_script(
                "return document.querySelector('.caption').textContent")
    return [name, f"{stacks:,}", "yes" if is_whole else "no", f"{page.stat().st_size / 1e6:.1f}",
            f"{seconds:.1f}", *map(summary, zip(*rounds))]


def main() -> None:
    with scratch() as directory:
        write_profile(directory / "made-up.pb.gz", 100_000)
        subprocess.run([BUILD / "heapprof", "run", "--rate", "1", "--", "clang++", "-O2", "-c",
                        SOURCE], cwd=directory, check=True, capture_output=True)
        print_table("A report in Chromium, in seconds", [
            ["", "Stacks", "All kept", "MB", "To write", "To open", *ACTIONS],
            measure("made up", directory / "made-up.pb.gz"),
            measure("clang++ at rate 1", directory / "heap.pb.gz")])


if __name__ == "__main__":
    main()
