import fakes
from assay.checkers.command import without_namesakes


def test_mypy_gets_as_few_runs_as_keep_modules_of_one_name_apart():
    package = ["shop/__init__.py", "shop/a/__init__.py", "shop/a/m.py", "shop/b/__init__.py", "shop/b/m.py"]
    first = [*package, "bin/conf.py", "one/tests/__init__.py", "one/tests/test_a.py"]
    second = ["docs/conf.py", "two/tests/__init__.py", "two/tests/test_b.py"]
    snapshot = fakes.snapshot(dict.fromkeys([*first, *second], ""))
    assert without_namesakes(snapshot, [*first, *second]) == [first, second]


def test_a_file_is_never_checked_beside_a_namesake_of_its_neighbour():
    snapshot = fakes.snapshot(dict.fromkeys(["a/main.py", "a/utils.py", "b/job.py", "b/utils.py"], ""))
    assert without_namesakes(snapshot, ["a/main.py", "b/job.py"]) == [["a/main.py"], ["b/job.py"]]
