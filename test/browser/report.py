"""Uses the pages that test_report.sh has written, as a person would, in headless Chromium."""

import collections
import json
import math
import os
import pathlib
import shutil
import unittest
from typing import Any, Callable, NamedTuple

from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement
from selenium.webdriver.support.wait import WebDriverWait

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update"]
DIGITS = str.maketrans("", "", "0123456789.")

# Notes each text and each dashed line that is painted. Setting the width clears a canvas.
WATCH_CANVAS = """
window.painted = {texts: [], dashed: 0};
const context = CanvasRenderingContext2D.prototype, {fillText, stroke} = context;
const width = Object.getOwnPropertyDescriptor(HTMLCanvasElement.prototype, "width");
Object.defineProperty(HTMLCanvasElement.prototype, "width", {...width, set(value) {
  window.painted = {texts: [], dashed: 0};
  width.set.call(this, value);
}});
context.fillText = function (text, x, y) {
  const middle = x + (this.textAlign === "left" ? this.measureText(text).width / 2 : 0);
  if (middle > 0 && middle < this.canvas.clientWidth && y > 0 && y < this.canvas.clientHeight) {
    const {left, top} = this.canvas.getBoundingClientRect();
    painted.texts.push([text, left + middle, top + y]);
  }
  fillText.call(this, text, x, y);
};
context.stroke = function () {
  painted.dashed += this.getLineDash().length > 0;
  stroke.call(this);
};
"""


class Point(NamedTuple):
    x: float
    y: float


class Report(unittest.TestCase):
    browser: webdriver.Chrome

    @classmethod
    def setUpClass(cls) -> None:
        options = webdriver.ChromeOptions()
        for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
            options.add_argument(flag)
        cls.browser = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
        cls.addClassCleanup(cls.browser.quit)
        cls.browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": WATCH_CANVAS})
        cls.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                    {"width": 1280, "height": 640, "deviceScaleFactor": 1, "mobile": False})

    def tearDown(self) -> None:
        self.assertEqual(self.browser.get_log("browser"), [])

    def open(self, name: str, address: str = "") -> None:
        self.browser.get("about:blank")
        self.browser.get(pathlib.Path(f"{name}.html").resolve().as_uri() + address)

    def evaluate(self, expression: str) -> Any:
        """Its value after the next frame."""
        return self.browser.execute_async_script(f"requestAnimationFrame(() => arguments[0]({expression}))")

    def wait_until(self, condition: Callable[[], bool]) -> None:
        WebDriverWait(self.browser, 30, 0.02).until(lambda _: condition())

    def all(self, selector: str) -> list[WebElement]:
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def texts(self, selector: str) -> list[str]:
        return self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map((found) => found.innerText)", selector)

    def text(self, selector: str) -> str:
        return "\n".join(self.texts(selector))

    def painted(self) -> dict[str, Point]:
        return {text: Point(x, y) for text, x, y in self.evaluate("painted.texts")}

    def problem(self, words: str) -> WebElement:
        [index] = [at for at, text in enumerate(self.texts("#problems .row")) if words in text]
        return self.all("#problems .row")[index]

    def search(self, text: str) -> list[str]:
        """The node that is shown, with its marked port, or else the nodes that are listed."""
        self.browser.execute_script("""const box = document.getElementById("search");
            box.value = arguments[0];
            box.dispatchEvent(new Event("input"));""", text)
        return self.shown()

    def shown(self) -> list[str]:
        return self.texts("#details h2, #details .chosen, #matches .row")

    def mouse(self, kind: str, point: Point, **more: Any) -> None:
        self.browser.execute_cdp_cmd("Input.dispatchMouseEvent", {"type": kind, **point._asdict(), **more})

    def click(self, point: Point) -> None:
        for kind in ("mousePressed", "mouseReleased"):
            self.mouse(kind, point, button="left", clickCount=1)

    def wheel(self, right: float, down: float, pinch: bool = False) -> None:
        before = self.evaluate("({...view})")
        self.mouse("mouseWheel", Point(450, 300), deltaX=right, deltaY=down, modifiers=2 * pinch)
        self.wait_until(lambda: self.evaluate("view") != before)

    def press(self, keys: str) -> None:
        ActionChains(self.browser).send_keys(keys).perform()

    def places(self) -> dict[str, Point]:
        return {name: Point(x, y) for name, x, y in self.evaluate("switches.map(({name, x, y}) => [name, x, y])")}

    def test_it_shows_all_that_status_shows(self) -> None:
        for name in ("healthy", "old-errors", "sick", "cut-off", "credit-loop"):
            with self.subTest(name):
                self.open(name)
                status = json.loads(pathlib.Path(f"{name}.json").read_text())
                listed = self.text("#problems")
                for entry in status["attention"]:
                    self.assertIn(entry["kind"], listed)
                    # An age in the text may have grown between the two commands.
                    self.assertIn(entry["text"].translate(DIGITS)[:40], listed.translate(DIGITS))
                self.assertEqual(self.text("#verdict") == "No problems", name == "healthy")
                for fact in (status["state"], status["port_guid"], (status["routing"] or {}).get("reason", "")):
                    self.assertIn(fact, self.text("#status"))
                self.assertEqual("subnet up" in self.text("#summary"), status["subnet_up"])
        self.assertIn(status["routing"]["credit_loop"], listed)
        self.open("old-errors")
        self.assertRegex(self.text("#errors"), "leaf007:6 – spine1-006:3 .*1,400 errors")

    def test_a_bad_cable_is_one_row_with_both_ends(self) -> None:
        self.open("sick")
        row = self.problem("leaf023:7").text
        for part in ("slow", "errors", "leaf023:7", "spine1-023:3"):
            self.assertIn(part, row)
        self.assertEqual(sum("spine1-023:3" in text for text in self.texts("#problems .row")), 1)
        self.assertEqual(self.text("#verdict"), f"{len(self.all('#problems .row'))} problems")

    def test_a_lost_cable_is_drawn_and_listed_at_both_ends(self) -> None:
        self.open("sick")
        self.assertEqual(self.evaluate("painted.dashed"), 2)
        for name, line in (("leaf010", "6 → spine1-010:2"), ("spine1-010", "2 → leaf010:6"),
                           ("leaf025", "4 → node00100 HCA-1:1"), ("node00100", "1 → leaf025:4")):
            self.search(name)
            self.assertRegex(self.text("#details"), rf"lost\s*{line}")
        self.assertIn("node00100 HCA-1", self.painted())
        self.assertIn("127 host adapters", self.text("#summary"))

    def test_clicking_a_problem_brings_its_port_into_view(self) -> None:
        self.open("sick", "#leaf001")
        self.assertNotIn("leaf023", self.painted())
        self.problem("leaf023:7").find_element(By.CSS_SELECTOR, "div").click()
        self.assertLessEqual({"leaf023", "leaf023:7", "spine1-023:3"}, set(self.painted()))
        self.assertRegex(self.text("#details .chosen"), "7 → spine1-023:3")
        row, panel = self.all("#details .chosen")[0].rect, self.all("#more")[0].rect
        self.assertTrue(panel["y"] <= row["y"] <= panel["y"] + panel["height"] - row["height"] + 1)
        self.browser.back()
        self.wait_until(lambda: self.shown() == ["leaf001"])

    def test_search_finds_what_weftctl_finds(self) -> None:
        self.open("healthy")
        nodes = json.loads(pathlib.Path("dump.json").read_text())["nodes"]
        [node] = [node for node in nodes if node["description"] == "node00077 HCA-1"]
        guid, lid = node["ports"][0]["guid"], node["ports"][0]["lid"]
        colons = ":".join(guid[at:at + 4] for at in range(2, 18, 4))
        for text in (node["guid"], guid, guid.upper(), guid[2:], hex(int(guid, 16)), guid[2:].lstrip("0"), colons,
                     str(lid), str(lid + 1), hex(lid), f"lid:{lid}", "NODE00077", "node00077.example.org",
                     "node00077 HCA-1:1"):
            self.assertEqual(self.search(text)[:1], ["node00077 HCA-1"], text)
        self.assertRegex(self.search("leaf003[5]")[1], "^5 → spine1-001:3")
        self.assertEqual(self.search("node[00009-00010,00012],leaf"), [f"node000{n:02} HCA-1" for n in (9, 10, 12)])
        self.assertEqual(len(self.search("core00")), 9)
        self.assertEqual(self.search("nothing (at all"), [])
        self.assertEqual(self.text("#matches"), "No node fits")

    def test_odd_names_stay_text_and_can_be_found(self) -> None:
        self.open("names")
        self.assertIn("7 host adapters · 1 aggregation node", self.text("#summary"))
        self.assertEqual(self.search("leaf1"), ["leaf1"])
        self.assertEqual(len(set(self.search("Quantum Mellanox Technologies"))), 2)
        self.assertIn("</script><img id=x src=x>", self.search("0x0002c90300000100")[0])
        self.assertEqual(self.all("img"), [])
        for name in ("100% full", "two  spaces", "two spaces", "a%41&b"):
            self.assertEqual(self.search(name), [name])
            self.wait_until(lambda: self.evaluate("location.hash === address()"))
            self.open("names", "#" + self.browser.current_url.split("#")[1])
            self.assertEqual(self.shown(), [name])
            self.open("names", f"#{name}")
            self.assertEqual(self.shown(), [name])

    def test_the_address_and_the_view_follow_each_other(self) -> None:
        self.open("healthy")
        self.browser.execute_script("location.hash = 'leaf020:5'")
        self.wait_until(lambda: "leaf020:5" in self.painted())
        self.all("#colouring option")[1].click()
        self.all("#zoom-in")[0].click()
        self.press(Keys.ARROW_RIGHT)
        self.wait_until(lambda: self.evaluate("location.hash === address()"))
        before = self.painted()
        self.open("healthy", "#" + self.browser.current_url.split("#")[1])
        after = self.painted()
        self.assertEqual(self.all("#colouring")[0].get_attribute("value"), "errors")
        self.assertEqual(set(after), set(before))
        self.assertLess(max(math.dist(before[name], after[name]) for name in before), 1)

    def test_names_can_be_clicked(self) -> None:
        self.open("healthy", "#node00041")
        for name in ("node00043 HCA-1", "leaf012"):
            self.click(self.painted()[name])
            self.assertEqual(self.shown(), [name])
        self.assertIn("#leaf012&", self.browser.current_url)

    def test_shortened_names_stay_distinct(self) -> None:
        self.open("long")
        shortened = 0
        for _ in range(5):
            names = [text for text, _, _ in self.evaluate("painted.texts") if "…" in text]
            self.assertEqual(len(names), len(set(names)), names)
            shortened += len(names)
            self.press("+")
        self.assertGreater(shortened, 50)

    def test_a_trackpad_zooms_gently_and_pans(self) -> None:
        self.open("healthy", "#&at=4,0.5,0.5")
        self.wheel(0, -4)
        self.assertTrue(4 < self.evaluate("view.zoom") < 4.1)
        self.wheel(0, -4, pinch=True)
        self.assertTrue(4.1 < self.evaluate("view.zoom") < 4.4)
        before = self.painted()["leaf016"]
        self.wheel(30, 2)
        self.assertAlmostEqual(self.painted()["leaf016"].x, before.x - 30, delta=0.5)

    def test_the_keyboard_and_a_drag_pan(self) -> None:
        self.open("hyperx", "#switch-2-2")
        self.press("++")
        start = self.painted()["switch-2-2"]
        self.press(Keys.ARROW_LEFT + Keys.ARROW_UP)
        moved = self.painted()["switch-2-2"]
        self.assertTrue(moved.x > start.x + 20 and moved.y > start.y + 20)
        self.mouse("mousePressed", moved, button="left", clickCount=1)
        self.mouse("mouseMoved", start, button="left", buttons=1)
        self.mouse("mouseReleased", start, button="left", clickCount=1)
        self.assertLess(math.dist(self.painted()["switch-2-2"], start), 2)
        self.press("0")
        self.assertEqual(self.evaluate("view.zoom"), 1)

    def test_a_lattice_is_drawn_as_one(self) -> None:
        """The page is not told that the names hold coordinates: switches that share two lie on a line."""
        for name, title in (("torus", "6 × 5 × 4 torus or mesh"), ("hyperx", "6 × 5 HyperX")):
            self.open(name)
            self.assertIn(title, self.painted())
            places = {tuple(switch.split("-")[1:]): point for switch, point in self.places().items()}
            self.assertEqual(len(set(places.values())), len(places))
            for axis in (0, 1):
                lines = collections.defaultdict(set)
                for coordinates, point in places.items():
                    lines[coordinates[:axis] + coordinates[axis + 1:]].add(round(point[1 - axis]))
                self.assertEqual({len(line) for line in lines.values()}, {1})

    def test_a_dragonfly_is_drawn_in_groups(self) -> None:
        self.open("dragonfly")
        self.assertIn("13 groups of up to 6 switches", self.painted())
        places = self.places()
        for name, point in places.items():
            nearest = min((other for other in places if other != name), key=lambda o: math.dist(places[o], point))
            self.assertEqual(nearest.split("-")[0], name.split("-")[0])

    def test_fabrics_with_no_shape_are_drawn_too(self) -> None:
        for name, count in (("random", 20), ("one-switch", 1)):
            self.open(name)
            self.assertEqual(len(set(self.places().values())), count)
        self.assertIn("node00004 HCA-1", self.painted())


if __name__ == "__main__":
    unittest.main()
