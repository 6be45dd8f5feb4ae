import pytest


@pytest.fixture
def short_validation(monkeypatch):
    """An untrained network wanders until the step limit, which takes most of the time of a tiny run."""
    monkeypatch.setattr("solitaire_agents.training.validation.MAX_EPISODE_STEPS", 10)
