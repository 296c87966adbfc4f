"""Headless Chromium, and an analyst's hands and eyes on the page."""

import re
import shutil
from contextlib import contextmanager
from itertools import islice

import pandas as pd

PITCH = 14
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]

# Scrolls a virtual list from top to bottom, and reads each item with the given function.
READ_LIST = """async (list) => {
  const [read, found] = [%s, []];
  for (let top = 0; top === 0 || top < list.scrollHeight; top += list.clientHeight) {
    list.scrollTop = top;
    list.dispatchEvent(new Event("scroll"));
    for (const item of list.querySelectorAll("[data-index]")) {
      found[item.dataset.index] = read(item, found[item.dataset.index]);
    }
  }
  list.scrollTop = 0;
  list.dispatchEvent(new Event("scroll"));
  return found;
}"""
COUNT = "(selector) => Number(item.querySelector(selector)?.textContent.replace(/\\D/g, '') ?? 0)"
READ_FEATURE = f"""(item) => ({{
  name: item.querySelector(".name").textContent,
  count: ({COUNT})(".count"),
  errors: ({COUNT})(".errors"),
  greyed: item.classList.contains("greyed"),
  title: item.title,
}})"""
# The paths hold the lines in view. A cell is there if a path covers its centre.
READ_GROUP = f"""(item, earlier) => {{
  const [svg, grid] = [item.querySelector("svg"), item.querySelector(".cells")];
  const cells = earlier?.cells ?? [];
  const across = grid.offsetWidth / {PITCH};
  const skipped = (grid.offsetTop - item.firstChild.offsetHeight) / {PITCH};
  for (let y = 0; svg && y < svg.clientHeight; y += {PITCH}) {{
    for (let x = 0; x < svg.clientWidth; x += {PITCH}) {{
      const [fill, over] = [...svg.children]
        .filter((path) => path.isPointInFill({{ x: x + 6, y: y + 6 }}))
        .map((path) => getComputedStyle(path).fill);
      const place = (skipped + y / {PITCH}) * across + x / {PITCH};
      const crossed = over === 'url("#crosses")';
      if (fill) cells[place] = {{ colour: fill.match(/\\d+/g).map(Number), crossed }};
    }}
  }}
  return {{
    terms: [...item.querySelectorAll(".chip")].map((chip) => chip.textContent),
    reason: item.querySelector(".reason")?.textContent,
    mends: ({COUNT})(".mends"),
    result: item.querySelector(".result")?.title,
    total: ({COUNT})(".total"),
    errors: ({COUNT})(".errors"),
    cells,
  }};
}}"""
SHOW = """(shown) => {
  history.pushState(null, "", `#${new URLSearchParams({ shown })}`);
  dispatchEvent(new PopStateEvent("popstate"));
}"""


def chromium_path():
    return shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("chrome")


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path(), args=FLAGS)
        yield browser
        browser.close()


class Analyst:
    """Works on a page, or on a notebook's frame."""

    def __init__(self, page):
        self.page = page
        page.locator("body[data-ready]").wait_for()

    def text(self, selector):
        return self.page.locator(selector).text_content()

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    def _read(self, panel, reader):
        return self.page.locator(f"#{panel} .list").evaluate(READ_LIST % reader)

    def features(self):
        columns = ["name", "count", "errors", "greyed", "title"]
        return pd.DataFrame(self._read("features", READ_FEATURE), columns=columns).set_index("name")

    def explanations(self):
        """With nothing picked in the panel, each group's `rows` are in the order of its cells."""
        groups, rows = self._read("explanations", READ_GROUP), iter(self.selected_rows())
        return [{**group, "rows": list(islice(rows, group["total"]))} for group in groups]

    def pick_cell(self, group, place, **options):
        position = {"x": place * PITCH + 6, "y": 6}
        self.page.locator(".cells").nth(group).click(position=position, **options)

    def selected_rows(self):
        return self._read("descriptors", "(item) => Number(item.dataset.row)")

    def pick_feature(self, name):
        self.page.locator("#search").fill(name)
        self.page.locator("#search").press("Enter")

    def press(self, label):
        self.page.get_by_role("button", name=re.compile(rf"^\W*{label}")).first.click()

    def look_up(self, text):
        self.page.locator("#lookup").fill(text)

    def filter_by(self, column, operator, value=None):
        self.press("Filter by column")
        self.page.locator("[name=column]").select_option(label=column)
        self.page.locator("[name=operator]").select_option(operator)
        if self.page.locator("[name=listed]").is_visible():
            self.page.locator("[name=listed]").select_option(value)
        elif value is not None:
            self.page.locator("[name=typed]").fill(value)
        self.page.locator("[name=apply]").click()

    def show(self, name):
        self.page.evaluate(SHOW, str(name))

    def facts(self):
        return dict(zip(self.texts("#detail dt"), self.texts("#detail dd"), strict=True))

    def export(self, page=None):
        with (page or self.page).expect_download() as download:
            self.press("Export CSV")
        return pd.read_csv(download.value.path(), keep_default_na=False)
