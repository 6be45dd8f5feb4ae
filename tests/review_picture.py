"""Make docs/images/review.png: a review of `greedy`, showing the better plan for its worst mistake."""

import io
from pathlib import Path
from tempfile import TemporaryDirectory

from chromium import start_chromium
from PIL import Image

from solitaire_agents import evaluate_agent, review_game

DEAL_NUMBER = 7
PICTURE = Path(__file__).parents[1] / "docs" / "images" / "review.png"

with TemporaryDirectory() as folder, start_chromium() as browser:
    games = Path(folder, "greedy.jsonl")
    evaluate_agent("titan", "greedy", deals=[DEAL_NUMBER], out=games)
    review = review_game(games, DEAL_NUMBER)
    worst = max(
        (round_ for round_ in review.rounds[:-1] if round_.is_mistake), key=lambda round_: round_.loss
    )
    page = browser.new_page(viewport={"width": 1100, "height": 660}, device_scale_factor=1.5, offline=True)
    page.set_content(review.to_html())
    page.locator(".round").nth(worst.number - 1).get_by_text("Show its position").click()
    page.mouse.move(0, 0)
    screenshot = Image.open(io.BytesIO(page.screenshot(full_page=True)))

screenshot.convert("RGB").quantize(dither=Image.Dither.NONE).save(PICTURE, optimize=True)
