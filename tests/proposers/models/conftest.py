import pytest


@pytest.fixture(autouse=True)
def _no_ambient_model(no_ambient_model):
    """These tests choose a model from an empty environment."""
