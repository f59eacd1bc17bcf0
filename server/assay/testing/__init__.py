"""Which tests to run and what their results mean: selection, baselines, patches and differential testing."""
