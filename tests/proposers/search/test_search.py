"""Search from a request to a report, with real tests and the real verifier."""

import pytest

from assay.core.events import Checked, Stage
from assay.core.task import Request
from mock_model import MockModel, fenced
from projects import commit


@pytest.fixture(autouse=True)
def _patient(workspace):
    """A busy machine must not decide the outcome."""
    workspace.flags |= {"search_budget": 120}


def project(code, *asserts):
    checks = "".join(f"    assert {line}\n" for line in asserts)
    return f"-- m.py --\n{code}\n-- test_m.py --\nfrom m import *\n\ndef test_it():\n{checks}"


def changed(report):
    lines = report.diff.splitlines()[2:]
    return [f"{line[0]} {line[1:].strip()}" for line in lines if line[0] in "+-"]


async def test_from_a_failing_test_to_the_method_at_fault(workspace):
    workspace.write("""
        -- shop/__init__.py --
        -- shop/cart.py --
        from shop.prices import Price

        def total(cents, count):
            return Price(cents).times(count)
        -- shop/prices.py --
        class Price:
            def __init__(self, cents):
                self.cents = cents

            def times(self, count):
                return self.cents + count
        -- test_cart.py --
        import pytest
        from shop.cart import total

        @pytest.fixture
        def cents():
            return 5

        @pytest.mark.parametrize("count", [2, 3])
        def test_total(cents, count):
            assert total(cents, count) == 5 * count
    """)
    events = []
    report = (await workspace.open().run(Request("fix"), events.append)).report
    assert (report.verdict, report.proposer, report.iterations) == ("verified", "search", 1)
    assert changed(report) == ["- return self.cents + count", "+ return self.cents * count"]
    (searched,) = [event for event in events if isinstance(event, Checked) and event.check == "search"]
    assert searched.summary.startswith(f"{report.candidates} edits tried, 1 passed")
    assert Stage("implement", "search: trying small edits") in events


@pytest.mark.slow
@pytest.mark.sample(1)
async def test_endless_loops_and_a_shared_cache_do_not_hide_the_fix(both_paths):
    code = """SEEN = {}

def steps(n):
    if n not in SEEN:
        count, left = 0, n
        while left != 1:
            left = left // 2 if left % 2 == 0 else 3 * left + 1
            count += 2
        SEEN[n] = count
    return SEEN[n]"""
    both_paths.write(project(code, "steps(6) == 8", "steps(1) == 0", "steps(7) == 16"))
    report = (await both_paths.run("fix", "m.py::steps")).report
    assert (report.verdict, changed(report)) == ("verified", ["- count += 2", "+ count += 1"])


async def test_state_that_cannot_be_put_back_gives_each_edit_its_own_process(workspace):
    code = "import itertools\n\nIDS = itertools.count(1)\n\ndef label(n):\n    return next(IDS) - n"
    workspace.write(project(code, "label(10) == 11", "label(20) == 22"))
    report = (await workspace.run("fix", "m.py::label")).report
    assert changed(report) == ["- return next(IDS) - n", "+ return next(IDS) + n"]


@pytest.mark.slow
async def test_two_edits_where_the_first_cures_some_assertions(workspace):
    code = "def pick(a, b, low):\n    if low:\n        return max(a, b)\n    return a - b"
    asserts = "pick(2, 9, 1) == 2", "pick(7, 3, 1) == 3", "pick(2, 9, 0) == 11", "pick(7, 3, 0) == 10"
    report = (await workspace.write(project(code, *asserts)).run("fix", "m.py")).report
    assert changed(report)[2:] == ["+ return min(a, b)", "+ return a + b"]


GROW = "def grow(n):\n    %sreturn n - 2"


@pytest.mark.slow
async def test_equally_good_edits_that_disagree_are_a_question(workspace):
    workspace.write(project(GROW % "", "grow(2) == 4"))
    asked = (await workspace.run("fix", "m.py")).report
    assert (asked.verdict, asked.choices[:2]) == ("question", ["grow(1) returns 3", "grow(1) returns 2"])
    report = (await workspace.run("fix", "m.py", answer="grow(1) returns 2")).report
    assert (report.verdict, changed(report)[1]) == ("verified", "+ return n * 2")


@pytest.mark.slow
async def test_an_example_in_the_docstring_settles_it(workspace):
    workspace.write(project(GROW % '"""For example, grow(5) -> 10."""\n    ', "grow(2) == 4"))
    report = (await workspace.run("fix", "m.py")).report
    assert (report.verdict, changed(report)[1]) == ("verified", "+ return n * 2")


@pytest.mark.slow
async def test_one_recent_hunk_is_undone(workspace):
    code = 'def greet(name):\n    word = "Good morning"\n    mark = "!"\n    return f"{word}, {name}{mark}"'
    commit(workspace.write(project(code, 'greet("Al").startswith("Good morning, Al")')).root)
    edited = (workspace.root / "m.py").read_text().replace("Good morning", "Hi").replace("!", ".")
    report = (await workspace.run("fix", "m.py", buffers={"m.py": edited})).report
    assert changed(report) == ['- word = "Hi"', '+ word = "Good morning"']


@pytest.mark.slow
async def test_a_module_constant(workspace):
    code = "LIMIT = 4\n\ndef cut(text):\n    return text[:LIMIT]"
    workspace.write(project(code, 'cut("abcdefg") == "abc"', "LIMIT == 3"))
    report = (await workspace.run("fix", "m.py")).report
    assert (report.verdict, changed(report)) == ("verified", ["- LIMIT = 4", "+ LIMIT = 3"])


async def test_a_missing_import(workspace):
    workspace.write(project("def root(n):\n    return math.isqrt(n)", "root(9) == 3"))
    report = (await workspace.run("fix", "m.py")).report
    assert (report.verdict, report.proposer, changed(report)[0]) == ("verified", "search", "+ import math")


async def test_the_check_that_objects_is_not_deleted(workspace):
    code = "import json\n\ndef store(text):\n    json.loads(text)\n    return text"
    workspace.write(project(code, 'store("{oops") == "{oops"'))
    report = (await workspace.run("fix", "m.py::store")).report
    assert (report.verdict, report.diff) == ("failed", "")


@pytest.fixture
def model(monkeypatch):
    with MockModel([fenced("def grow(n):\n    return n * n")]) as mock:
        for name, value in mock.env.items():
            monkeypatch.setenv(name, value)
        yield mock


@pytest.mark.slow
async def test_the_agent_settles_a_dispute_in_a_fresh_round(workspace, model):
    report = (await workspace.write(project(GROW % "", "grow(2) == 4")).run("fix", "m.py")).report
    assert (report.verdict, report.proposer, changed(report)[1]) == ("verified", "agent", "+ return n * n")
    assert "`return n - 2` to `return n + 2`: grow(1) returns 3" in model.prompts[0]
    assert "This version works" not in model.prompts[0]


PAGES = (
    "def pages(posts, per_page):\n    return posts // per_page",
    "pages(20, 10) == 2",
    "pages(21, 10) == 3",
)


@pytest.mark.slow
async def test_a_far_fetched_edit_that_few_assertions_check_is_only_asked_about(workspace):
    asked = (await workspace.write(project(*PAGES)).run("fix", "m.py")).report
    keep = "Yes: `return posts // per_page` to `return posts % (per_page - 1)`"
    assert (asked.verdict, asked.choices) == ("question", [keep, "Change nothing"])
    assert "its 2 checks" in asked.message
    answers = [(await workspace.run("fix", "m.py", answer=one)).report for one in ("no", *asked.choices)]
    assert [report.verdict for report in answers] == ["question", "verified", "clean"]
    assert (answers[0].choices, answers[1].diff) == (asked.choices, asked.diff)


@pytest.mark.slow
async def test_each_of_two_questions_is_asked_once(workspace):
    other = project(*PAGES).replace("m.py", "n.py").replace("from m ", "from n ").replace("posts", "items")
    workspace.write(project(*PAGES)).write(other)
    first = (await workspace.run("fix")).report
    second = (await workspace.run("fix", answer=first.choices[0])).report
    assert (second.verdict, "items" in first.choices[0], "items" in second.choices[0]) == (
        "question",
        False,
        True,
    )
    assert (await workspace.run("fix", answer=second.choices[0])).report.verdict == "verified"


@pytest.mark.slow
async def test_the_agent_is_asked_before_a_far_fetched_edit_is_offered(workspace, monkeypatch):
    with MockModel([fenced("def pages(posts, per_page):\n    return -(-posts // per_page)")]) as mock:
        for name, value in mock.env.items():
            monkeypatch.setenv(name, value)
        report = (await workspace.write(project(*PAGES)).run("fix", "m.py", model="openai:mock")).report
    assert (report.verdict, changed(report)[1]) == ("verified", "+ return -(-posts // per_page)")


@pytest.mark.slow
async def test_the_agent_gets_the_suspect_lines_when_search_fails(workspace, model):
    code = "def grow(n):\n    if n == 0:\n        return 0\n    return None"
    await workspace.write(project(code, "grow(0) == 0", "grow(3) == 9", "grow(7) == 49")).run("fix", "m.py")
    assert "suspected:\n  m.py:4 (1.00): return None\n  m.py:2 (0.91): if n == 0:" in model.prompts[0]


def separate_tests(code, *asserts):
    tests = "".join(f"\ndef test_{n}():\n    assert {line}\n" for n, line in enumerate(asserts))
    return f"-- m.py --\n{code}\n-- test_m.py --\nfrom m import *\n{tests}"


@pytest.mark.slow
async def test_a_guard_that_leaves_the_rest_dead_is_never_offered(workspace):
    code = """class Tags:
    def __init__(self, *names):
        self.names = names

    def __rsub__(self, other):
        return "rest"

class Few(Tags):
    def __sub__(self, other):
        if not isinstance(other, Tags):
            return NotImplemented
        kept = [name for name in self.names if name not in other.names]
        return self.rebuild_from_scratch(kept)"""
    workspace.write(separate_tests(code, 'Few("a") - Tags("b") == "rest"'))
    report = (await workspace.run("fix", "m.py::Few.__sub__")).report
    assert "if isinstance" not in report.diff + report.best_attempt + " ".join(report.choices)


@pytest.mark.slow
async def test_a_narrower_condition_that_no_test_meets_is_a_question(workspace):
    code = '''def singular(word):
    """A plural loses its ending."""
    if word.endswith("ies"):
        return word[:-3] + "y"
    if word.endswith("s"):
        return word[:-1]
    return word'''
    asserts = 'singular("cities") == "city"', 'singular("sheep") == "sheep"', 'singular("class") == "class"'
    report = (await workspace.write(separate_tests(code, *asserts)).run("fix", "m.py")).report
    assert report.verdict == "question", report.diff
    assert "singular('" in report.message


@pytest.mark.slow
@pytest.mark.parametrize(("more", "verdict"), [((), "question"), (("last([4, 5, 6]) == 6",), "verified")])
async def test_an_index_that_one_call_explains_is_only_asked_about(workspace, more, verdict):
    workspace.write(project("def last(items):\n    return items[0]", "last([1, 2]) == 2", *more))
    assert (await workspace.run("fix")).report.verdict == verdict


@pytest.mark.slow
@pytest.mark.parametrize(("caller", "verdict"), [("a.b", "verified"), ("pkg.PY.py", "question")])
async def test_an_edit_may_not_change_what_a_caller_gets(workspace, caller, verdict):
    code = (
        f"def ending(name):\n    return name.partition('.')[2]\n\ndef main():\n    return ending({caller!r})"
    )
    workspace.write(project(code, "ending('x.y') == 'y'", "ending('a.b.c') == 'c'"))
    report = (await workspace.run("fix", "m.py::ending")).report
    assert report.verdict == verdict, report.message
    assert verdict == "verified" or caller in report.message
