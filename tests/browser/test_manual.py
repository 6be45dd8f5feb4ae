"""The manual that `make docs` built, opened as a file in Chromium."""

from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from support import ROOT

MANUAL = ROOT / "build" / "manual"
SCROLLING_CODE = """() => [...document.querySelectorAll("pre, pre > code")]
    .filter((block) => block.scrollWidth > block.clientWidth)
    .map((block) => block.textContent.slice(0, 40))"""
expect.set_options(timeout=60_000)  # On a busy machine, indexing and the large pages take many seconds.


@pytest.fixture
def page(browser):
    """The home page. The test fails if a page requests anything but the manual's files, or logs a message."""
    context = browser.new_context(offline=True, viewport={"width": 1280, "height": 800}, color_scheme="light")
    requests = []
    messages = []
    context.on("request", lambda request: requests.append(request.url))
    context.on("console", lambda message: messages.append(message.text))
    context.on("weberror", lambda error: messages.append(str(error.error)))
    opened = context.new_page()
    opened.goto((MANUAL / "index.html").as_uri())
    yield opened
    context.close()
    assert messages == []
    assert [url for url in requests if not url.startswith((MANUAL.as_uri(), "blob:"))] == []


def best_result(page, query):
    """Search, and return the link to the first section that is found. Its page's title comes before it."""
    box = page.get_by_role("textbox", name="Search")
    box.fill("")
    expect(page.locator(".md-search-result__meta")).to_have_text("Type to start searching")
    box.fill(query)
    box.press("End")  # The theme searches when a key is released.
    return page.locator(".md-search-result__link").nth(1)


def test_the_search_finds_a_method_or_a_section_first(page):
    for query, anchor in {
        "Simulator.step": "solitaire_env.Simulator.step",
        "Evaluation.records": "solitaire_agents.Evaluation.records",
        "Simulator": "solitaire_env.Simulator",
        "solitaire_env.Simulator": "solitaire_env.Simulator",
        "solitaire_env.Simulator.step": "solitaire_env.Simulator.step",
        "solitaire_agents.sb3.MenuPolicy": "solitaire_agents.sb3.MenuPolicy",
        "solitaire_agents.review_game": "solitaire_agents.review_game",
        "Analysis.too_lucky": "solitaire_agents.Analysis",
        "Game.play": "solitaire_env.Game.play",
        "evaluate_agent": "solitaire_agents.evaluate_agent",
        "act_on_states": "solitaire_agents.PlanningAgent.act_on_states",
        "shaped reward": "the-shaped-reward",
    }.items():
        assert best_result(page, query).get_attribute("href").endswith(f"#{anchor}")
    best_result(page, "Simulator.step").click()
    expect(page.locator("[id='solitaire_env.Simulator.step']")).to_be_in_viewport()


@pytest.mark.parametrize(
    ("query", "pages"),
    [
        ("--device", {"gpu", "training"}),
        ("--deal-list", {"command-line", "evaluation", "formats"}),
        ("model.zip", {"training", "evaluation", "formats", "command-line"}),
        ("make_vec", {"environment"}),
        ("gym.make_vec", {"environment"}),
    ],
)
def test_the_search_finds_a_flag_or_a_librarys_function_on_a_page_that_describes_it(page, query, pages):
    best_result(page, query).wait_for(state="attached")
    address = page.locator(".md-search-result__link").first.get_attribute("href")
    assert Path(urlsplit(address).path).stem in pages


def test_no_code_block_scrolls_sideways_at_1280_pixels(page):
    scrolling = []
    for path in sorted(MANUAL.rglob("*.html")):
        if "<pre" in path.read_text("utf-8"):
            page.goto(path.as_uri())
            scrolling += [(path.name, start) for start in page.evaluate(SCROLLING_CODE)]
    assert scrolling == []


def test_a_code_line_of_110_characters_does_not_wrap_at_1280_pixels(page):
    block = page.locator("pre > code").first
    heights = []
    for length in (1, 110):
        block.evaluate("(code, text) => { code.textContent = text }", "x" * length)
        heights.append(block.bounding_box()["height"])
    assert heights[0] == heights[1]


@pytest.mark.parametrize("width", [390, 1280])
def test_the_tables_of_variants_have_whole_headings(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((MANUAL / "games.html").as_uri())
    lines = page.eval_on_selector_all("th code", "names => names.map(name => name.getClientRects().length)")
    assert lines == [1] * 6


def test_both_menus_scroll_to_their_last_entries_and_list_the_methods(page):
    page.goto((MANUAL / "api" / "solitaire_env.html").as_uri())
    for side in ("primary", "secondary"):
        menu = page.locator(f".md-sidebar--{side}")
        last = menu.get_by_role("link").last
        expect(last).not_to_be_in_viewport()
        menu.locator(".md-sidebar__scrollwrap").hover()
        page.mouse.wheel(0, 10_000)
        expect(last).to_be_in_viewport()
    menu.locator("a[href$='#solitaire_env.Simulator.step']").click()
    expect(page.locator("[id='solitaire_env.Simulator.step']")).to_be_in_viewport()


def test_the_theme_button_switches_to_dark_and_back(page):
    for title, scheme in (("Switch to dark mode", "slate"), ("Switch to light mode", "default")):
        page.get_by_title(title).click()
        expect(page.locator("body")).to_have_attribute("data-md-color-scheme", scheme)


def test_the_tables_of_features_are_shown(page):
    page.goto((MANUAL / "features.html").as_uri())
    expect(page.get_by_role("row", name="source_loose")).to_contain_text("cards of the source")
