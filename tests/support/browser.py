"""Headless Chromium and Firefox, both behind Selenium's interface."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
from collections import namedtuple
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from support.process import wait_until

HEIGHT = 900


class Chromium(webdriver.Chrome):
    def __init__(self):
        options = webdriver.ChromeOptions()
        for argument in ["--headless", "--disable-dev-shm-usage", "--disable-background-networking",
                         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                         *(["--no-sandbox"] if os.geteuid() == 0 else [])]:
            options.add_argument(argument)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        super().__init__(service=Service(shutil.which("chromedriver")), options=options)

    def present(self, width, scheme):
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": HEIGHT, "deviceScaleFactor": 1, "mobile": False})
        self.execute_cdp_cmd("Emulation.setEmulatedMedia",
                             {"features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def errors(self):
        return [entry["message"] for entry in self.get_log("browser")]


class Marionette:
    """Debian has no geckodriver. This passes Selenium's commands to Firefox as that would."""

    NAMES = {"newSession": "NewSession", "get": "Navigate", "w3cExecuteScript": "ExecuteScript",
             "w3cExecuteScriptAsync": "ExecuteAsyncScript", "findElements": "FindElements",
             "findChildElements": "FindElements", "clickElement": "ElementClick",
             "sendKeysToElement": "ElementSendKeys", "getElementText": "GetElementText",
             "getElementRect": "GetElementRect", "actions": "PerformActions", "goBack": "Back",
             "getElementValueOfCssProperty": "GetElementCSSValue", "getTitle": "GetTitle",
             "w3cGetActiveElement": "GetActiveElement", "screenshot": "TakeScreenshot",
             "getElementAriaLabel": "GetComputedLabel", "setWindowRect": "SetWindowRect"}

    def __init__(self, port):
        self.stream = socket.create_connection(("127.0.0.1", port), 60).makefile("rwb")
        self.receive()

    def receive(self):
        size = b"".join(iter(lambda: self.stream.read(1).strip(b":"), b""))
        return json.loads(self.stream.read(int(size)))

    def call(self, name, parameters):
        message = json.dumps([0, 1, name, parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert error is None, (name, error)
        return result

    def execute(self, command, parameters):
        extras = {"newSession": {"capabilities": {}}, "screenshot": {"full": False},
                  "findChildElements": {"element": parameters.get("id")}}
        result = self.call(f"WebDriver:{self.NAMES[command]}",
                           {**parameters, **extras.get(command, {})})
        is_wrapped = isinstance(result, dict) and list(result) == ["value"]
        return result if is_wrapped else {"value": result}


class Firefox(webdriver.Remote):
    PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True,
                   "general.smoothScroll": False}

    def __init__(self):
        self.profile = Path(tempfile.mkdtemp())
        (self.profile / "user.js").write_text("".join(
            f"user_pref({json.dumps(name)}, {json.dumps(value)});\n"
            for name, value in self.PREFERENCES.items()))
        self.process = subprocess.Popen(
            ["firefox", "--headless", "--marionette", "--remote-allow-system-access", "--no-remote",
             "--profile", self.profile], env={**os.environ, "HOME": str(self.profile)},
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        port = self.profile / "MarionetteActivePort"
        wait_until(lambda: port.exists() and port.read_text())
        super().__init__(Marionette(int(port.read_text())), options=webdriver.FirefoxOptions())
        self._is_remote = False
        self.set_window_size(1500, HEIGHT + 100)

    def in_browser(self, script, *arguments):
        self.command_executor.call("Marionette:SetContext", {"value": "chrome"})
        result = self.execute_script(script, *arguments)
        self.command_executor.call("Marionette:SetContext", {"value": "content"})
        return result

    def present(self, width, scheme):
        """Its window cannot be as narrow as a phone, but the page inside can."""
        self.in_browser("""gBrowser.selectedBrowser.style.maxWidth = arguments[0] + "px";
            Services.prefs.setIntPref("layout.css.prefers-color-scheme.content-override",
                                      arguments[1]);""", width, ["dark", "light"].index(scheme))

    def errors(self):
        return self.in_browser(r"""const messages = Services.console.getMessageArray();
            Services.console.reset();
            return messages.filter((each) => each instanceof Ci.nsIScriptError && !each.flags
                && /^(file|http):/.test(each.sourceName)).map((each) => each.message);""")

    def quit(self):
        with contextlib.suppress(OSError):
            self.command_executor.call("Marionette:Quit", {})
        self.process.wait()
        shutil.rmtree(self.profile)


BROWSERS = {"chromium": Chromium, "firefox": Firefox}


def every(scope, selector):
    return scope.find_elements(By.CSS_SELECTOR, selector)


def visit(browser, url):
    """Waits until the script has drawn the flame graph."""
    browser.get(url if "://" in url else Path(url).resolve().as_uri())
    wait_until(lambda: browser.execute_script(
        "return document.querySelector('.boxes').style.height !== ''"))
    return browser


def shown(scope, selector):
    """The elements that a reader can see, if they scroll."""
    is_page = isinstance(scope, webdriver.Remote)
    return (scope if is_page else scope.parent).execute_script(
        """return [...(arguments[0] || document).querySelectorAll(arguments[1])]
               .filter((each) => each.checkVisibility())""", None if is_page else scope, selector)


def texts(browser, selector):
    return browser.execute_script(
        """return [...document.querySelectorAll(arguments[0])]
               .filter((each) => each.checkVisibility()).map((each) => each.innerText)""", selector)


def labelled(browser, selector, text):
    return shown(browser, selector)[texts(browser, selector).index(text)]


def press(browser, *keys):
    webdriver.ActionChains(browser).send_keys(*keys).perform()


def click(element):
    """Moves the mouse there first, as a reader does."""
    element.parent.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
    webdriver.ActionChains(element.parent, duration=0).click(element).perform()


Box = namedtuple("Box", "name level share colour title is_found element")


def boxes(browser):
    """The flame graph as it is drawn. `share` is a percentage of its width."""
    return [Box(title.rpartition(": ")[0], level, share,
                tuple(map(int, re.findall(r"\d+", colour))), title, is_found, element)
            for title, level, share, colour, is_found, element in browser.execute_script("""
        const whole = document.querySelector(".boxes").getBoundingClientRect();
        return [...document.querySelectorAll(".box")].map((box) => [
            box.title, Math.round((box.getBoundingClientRect().top - whole.top) / 20),
            Math.round(100 * box.getBoundingClientRect().width / whole.width),
            getComputedStyle(box).backgroundColor, box.classList.contains("found"), box])""")]


def box(browser, name):
    """Of several with one name, the widest."""
    return max((each for each in boxes(browser) if each.name == name), key=lambda each: each.share)


def shares(browser):
    return {each.name: each.share for each in sorted(boxes(browser), key=lambda each: each.share)}
