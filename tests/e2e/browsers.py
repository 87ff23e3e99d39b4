"""Real browsers for the report's pages: Chromium through Selenium, and Firefox through Marionette."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import time

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

import harness

SCRIPT = "</script><script>window.ran=1</script><!--"
MARKUP = '<img/src=x/onerror=window.ran=1>&amp;"{style}é'
TEXTS = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
LAPTOP, PHONE = (1366, 768), (390, 844)


class Chromium:
    """A page as a reader meets it: clicks and keys are real ones."""

    def __init__(self, downloads):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in ("headless disable-gpu disable-quic no-first-run disable-background-networking "
                     "disable-component-update disable-sync disable-dev-shm-usage").split():
            options.add_argument(f"--{flag}")
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        options.add_experimental_option("prefs", {
            "download.default_directory": str(downloads),
            "profile.default_content_setting_values.automatic_downloads": 1})
        self.downloads = downloads
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
        self.driver.execute_cdp_cmd("Browser.grantPermissions",
                                    {"permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]})
        self.run = self.driver.execute_script
        self.resize(*LAPTOP)

    def resize(self, width, height):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})

    def visit(self, address):
        self.driver.get("about:blank")
        self.driver.get(address)

    def report(self, store, *options):
        """Writes the store's report, and opens it."""
        path = store.with_name("report.html")
        harness.esr("report", store, "-o", path, *options)
        self.visit(path.as_uri())
        return path

    def texts(self, selector):
        return self.run(TEXTS, selector)

    def text(self, selector):
        (found,) = self.texts(selector)
        return found

    def rows(self, table):
        return self.run("return [...document.querySelectorAll(arguments[0])].map("
                        "row => [...row.cells].map(cell => cell.textContent))", f"{table} tbody tr")

    def element(self, selector, text=None):
        index = 0 if text is None else self.texts(selector).index(text)
        element = self.run("return document.querySelectorAll(arguments[0])[arguments[1]]", selector, index)
        self.run("arguments[0].scrollIntoView({block: 'center'})", element)
        return element

    def point_at(self, selector, text=None):
        ActionChains(self.driver, duration=0).move_to_element(self.element(selector, text)).perform()

    def click(self, selector, text=None):
        ActionChains(self.driver, duration=0).click(self.element(selector, text)).perform()

    def choose(self, menu, text):
        index = self.texts(f"#{menu} option").index(text)
        Select(self.driver.find_element(By.ID, menu)).select_by_index(index)

    def find(self, text):
        field = self.element("#find")
        field.clear()
        field.send_keys(text)

    def open(self, name):
        self.find(name)
        self.click("#match-list .link", name)
        assert self.text("#node-name") == name

    def save(self, selector, index=0):
        """Clicks a button, and gives the file that it saves."""
        for path in self.downloads.iterdir():
            path.unlink()
        # Chromium drops downloads past ten in a second.
        time.sleep(0.11)
        self.run("document.querySelectorAll(arguments[0])[arguments[1]].click()", selector, index)
        # An empty file holds the name until the download is moved over it.
        (saved,) = harness.wait_for(lambda: [
            path for path in self.downloads.iterdir()
            if path.suffix in (".svg", ".tsv", ".fasta") and path.stat().st_size > 0])
        return saved

    def copy(self, selector):
        self.click(selector)
        harness.wait_for(lambda: self.texts(selector)[0] == "Copied", timeout=10)
        return self.driver.execute_async_script("navigator.clipboard.readText().then(arguments[0])")

    def assert_clean(self):
        """No error, no script of a user's, no request, and no value that was not there."""
        log = self.driver.get_log("browser")
        assert log == [], log
        assert self.run("return [window.ran, performance.getEntriesByType('resource')]") == [None, []]
        assert not re.search("NaN|undefined|null|Infinity|false",
                             self.run("return document.querySelector('main')?.innerHTML ?? ''"))


def page_data(path):
    return json.loads(path.read_text().split('id="data">')[1].split("</script>")[0])


@contextlib.contextmanager
def firefox(profile):
    """Gives a function that sends a WebDriver command. Debian has no geckodriver, which would relay them."""
    profile.mkdir()
    settings = {"marionette.port": 0, "network.proxy.type": 0, "network.dns.disabled": True}
    (profile / "user.js").write_text(
        "".join(f"user_pref({json.dumps(key)}, {json.dumps(value)});\n" for key, value in settings.items()))
    process = subprocess.Popen(["firefox-esr", "--headless", "--marionette", "--profile", profile],
                               env={**os.environ, "HOME": str(profile)}, stdout=subprocess.DEVNULL,
                               stderr=subprocess.DEVNULL)
    try:
        port = profile / "MarionetteActivePort"
        harness.wait_for(lambda: port.exists() and port.read_text())
        with socket.create_connection(("127.0.0.1", int(port.read_text())), timeout=120) as connection:
            stream = connection.makefile("rb")

            def receive():
                return json.loads(stream.read(int(b"".join(iter(lambda: stream.read(1) or b":", b":")))))

            def command(name, **parameters):
                message = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
                connection.sendall(b"%d:%s" % (len(message), message))
                _, _, error, result = receive()
                assert error is None, error
                return result.get("value")

            receive()
            command("NewSession")
            yield command
    finally:
        process.terminate()
        process.wait()
