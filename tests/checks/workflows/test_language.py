"""Expressions, matrices, filters and YAML, against the examples in GitHub's manual where it has them."""

import pytest

from assay.checks.workflows.expressions import ExpressionScope
from assay.checks.workflows.installs import only_installs
from assay.checks.workflows.job import assignments
from assay.checks.workflows.matrix import combinations
from assay.checks.workflows.reading import parse_workflow
from assay.checks.workflows.triggers import Trigger, selects
from assay.checks.workflows.values import UnsupportedError
from assay.core.errors import InputError

SCOPE = ExpressionScope(
    {
        "github": {"ref": "refs/heads/main", "labels": [{"name": "bug"}, {"name": "easy"}]},
        "needs": {"unit-tests": {"result": "success"}, "lint": {"result": "failure"}},
        "secrets": {},
    },
    hash_files=lambda *_: "",
)
JOBS = "jobs: {a: {steps: [{run: x}]}}"


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("GitHub.REF == 'REFS/heads/main'", True),
        ("needs.unit-tests.result", "success"),
        ("needs['lint']['result']", "failure"),
        ("github.labels[1].name", "easy"),
        ("github.labels[9].name.more", None),
        ("join(github.labels.*.name, ', ')", "bug, easy"),
        ("contains(needs.*.result, 'failure')", True),
        ("contains(fromJSON('[\"push\"]'), 'pus')", False),
        ("startsWith('Hello', 'he') && endsWith('Hello', 'LO')", True),
        ("format('{{{0}}} {1}', 'It''s', 1.50)", "{It's} 1.5"),
        ("true || false && false", True),
        ("!true == false", True),
        ("1 < 2 && 'yes' || 'no'", "yes"),
        ("secrets.TOKEN == '' && secrets.TOKEN || 'none'", "none"),
        ("'0xff' == 255 && null == 0 && true == 1", True),
        ("'abc' == 0 || 'abc' < 1 || 'abc' >= 1", False),
        ("'abc' != 0", True),
        ("false && fromJSON('')", False),
        ("toJSON(secrets)", "{}"),
    ],
)
def test_expressions(source, value):
    assert SCOPE.evaluate(source) == value


@pytest.mark.parametrize(
    "source",
    ["", "1 +", "1 2", "'open", '"double"', "nope.x", "len('a')", "contains(1)", "format('{3}')", "(" * 5000],
    ids=range(10),
)
def test_a_bad_expression_is_unsupported(source):
    with pytest.raises(UnsupportedError):
        SCOPE.evaluate(source)


def test_filling_keeps_the_type_of_a_sole_expression():
    assert SCOPE.fill(["${{ fromJSON('[1]') }}", "${{ 1 }} ${{ '}}' }} ${{ null }}${{ true }}"]) == [
        [1],
        "1 }} true",
    ]


@pytest.mark.parametrize(
    ("condition", "after_success", "after_failure"),
    [
        ("", True, False),
        ("github.ref", True, False),
        ("${{ false }}", False, False),
        ("'always()' != ''", True, False),
        ("always()", True, True),
        ("${{ !cancelled() }}", True, True),
        ("failure()", False, True),
    ],
)
def test_conditions(condition, after_success, after_failure):
    failed = ExpressionScope(SCOPE.contexts, SCOPE.hash_files, succeeded=False, failed=True)
    assert (SCOPE.holds(condition), failed.holds(condition)) == (after_success, after_failure)


def test_matrix_include_and_exclude():
    include = [
        {"color": "green"},
        {"color": "pink", "animal": "cat"},
        {"fruit": "apple", "shape": "circle"},
        {"fruit": "banana"},
        {"fruit": "banana", "animal": "cat"},
    ]
    exclude = [{"fruit": "pear", "animal": "dog"}]
    matrix = {"fruit": ["apple", "pear"], "animal": ["cat", "dog"], "include": include, "exclude": exclude}
    assert [" ".join(one.values()) for one in combinations(matrix)] == [
        "apple cat pink circle",
        "apple dog green circle",
        "pear cat pink",
        "banana",
        "banana cat",
    ]
    assert combinations({"include": [{"a": 1}, {"a": 2}]}) == [{"a": 1}, {"a": 2}]


def test_yaml_keeps_on_and_versions():
    workflow = parse_workflow(
        "w.yml", "on: push\nenv: {A: 3.10, B: 3.9, C: no, D: 1:30, E: 010, F: true}\n" + JOBS
    )
    assert workflow.on == {"push": None}
    assert workflow.env == {"A": "3.10", "B": 3.9, "C": "no", "D": "1:30", "E": "010", "F": True}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "should be a mapping"),
        ("on: [push\n", "line 2"),
        ("on: push\0", "unacceptable character"),
        (JOBS, "on: Field required"),
        ("on: push\non: push\n" + JOBS, "on is given twice"),
        ("on: &a [*a]\n" + JOBS, "nested too deeply"),
        ("on: push\njobs: {a: {steps: [{name: x}]}}", "jobs.a.steps.0: a step needs"),
        ("on: push\njobs: {a: {needs: b, steps: [{run: x}]}}", "no such job"),
        ("on: push\njobs: {a: {needs: a, steps: [{run: x}]}}", "need each other"),
    ],
)
def test_a_bad_workflow_is_bad_input(text, problem):
    with pytest.raises(InputError, match=f"w.yml is not a valid workflow .*{problem}"):
        parse_workflow("w.yml", text)


def test_filters():
    patterns = ["main", "releases/**", "!releases/**-alpha", "v[12].[0-9]+", "fix/*"]
    names = ["main", "mainly", "releases/1/2", "releases/1-alpha", "v1.10", "v3.1", "fix/a", "fix/a/b"]
    assert [name for name in names if selects(patterns, name)] == ["main", "releases/1/2", "v1.10", "fix/a"]
    for filters, starts in (
        ("{tags: [v*]}", False),
        ("{branches-ignore: [main]}", False),
        ("{paths: [a]}", True),
    ):
        assert (
            Trigger("push", "main").starts(parse_workflow("w", f"on: {{push: {filters}}}\n{JOBS}")) == starts
        )


def test_assignments():
    assert assignments("a=b=<<c\n\nd<<END\n1=2\n\nEND\n") == {"a": "b=<<c", "d": "1=2\n"}
    with pytest.raises(ValueError, match="does not end"):
        assignments("d<<END\n1\n")


@pytest.mark.parametrize(
    ("script", "only"),
    [
        (
            "pip install -U pip # first\nif [ -f r.txt ]; then pip install \\\n -r r.txt; fi\necho 'a; b'",
            True,
        ),
        ("sudo apt-get -y install x && A=1 python -m pip install .", True),
        ('"$PYTHON" -m pip install .', True),
        ("pip install . && pytest", False),
        ('pip install .\n"./check all.sh"', False),
    ],
)
def test_a_script_that_only_installs(script, only):
    assert only_installs(script) == only
