"""A loop over the environment counts as reading only a prefix where no other variable could change what it does."""

import pytest

from assay.execution.worker.recording.prefixes import prefix_at


@pytest.mark.parametrize(
    ("loop", "prefix"),
    [
        ('{k: v for k, v in os.environ.items() if k.startswith("APP_")}', "APP_"),
        ('[k for k in environ.keys() if k.startswith("APP_") and k != "APP_X"]', "APP_"),
        ('for k in os.environ:\n    if k.startswith("APP_"):\n        use(k)', "APP_"),
        ('[k for k in os.environ if not k.startswith("APP_")]', ""),
        ('[k for k in os.environ if k.startswith("APP_") or k == "DEBUG"]', ""),
        ('[k for k in os.environ if use(k) and k.startswith("APP_")]', ""),
        ('[k for k, v in os.environ.items() if v.startswith("APP_")]', ""),
        ('[k for k in os.environ if k.lower().startswith("app_")]', ""),
        ('[k for k in os.environ if k.startswith("APP_", 1)]', ""),
        ("[k for k in os.environ if k.startswith(prefix)]", ""),
        ('[dict(os.environ) for k in os.environ if k.startswith("APP_")]', ""),
        ('[dict(os.environ) for k in names if k.startswith("APP_")]', ""),
        (
            'for k in os.environ:\n    if k.startswith("APP_"):\n        use(k)\n    else:\n        drop(k)',
            "",
        ),
        ('for k in os.environ:\n    if k.startswith("APP_"):\n        use(k)\n    count(k)', ""),
        ("for k in os.environ: (", ""),
    ],
)
def test_the_prefix_of_a_loop(tmp_path, loop, prefix):
    (file := tmp_path / "settings.py").write_text(loop + "\n")
    assert prefix_at(str(file), 1) == prefix
