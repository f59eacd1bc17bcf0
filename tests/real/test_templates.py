"""A changed line of a template needs a test that renders it, with the real Django and Jinja."""

import pytest

from django_site import RUNNERS, SITE

pytestmark = pytest.mark.services

PAGE, BASE = "shop/templates/crates.html", "shop/templates/base.html"
JINJA = SITE.replace(
    'backends.django.DjangoTemplates", ', "backends.jinja2.Jinja2\", 'DIRS': ['shop/templates'], "
)
PROJECTS = {
    "django": SITE + RUNNERS["manage.py"],
    "jinja": JINJA + RUNNERS["pytest-django without migrations"],
}
EDITS = {
    "a branch that is taken": (PAGE, "<hr>", "<br>", None),
    "a branch that is not": (PAGE, "Sorry", "{{ sorry }}", 5),
    "both branches of one line, by two tests": (PAGE, "Buy", "Order", None),
    "a new branch within a line": (PAGE, "<hr>", "<hr>{% if count > 9 %}{{ count }}{% endif %}", 8),
    "a condition that is never true": (PAGE, "> 100", "> 200", 3),
    "a deletion that is reached": (PAGE, "    <hr>\n", "", None),
    "a deletion that is not": (PAGE, "    <i>Sorry</i>\n", "", 5),
    "a comment": (PAGE, "    <b>", "    {# rare #}\n\n  <b>", None),
    "the parent": (BASE, "Shop", "Our shop", None),
    "a block that is always replaced": (BASE, "Nothing", "Little", 3),
}


@pytest.mark.parametrize("case", EDITS)
@pytest.mark.parametrize("engine", PROJECTS)
async def test_edit(shared_workspace, web_python, engine, case):
    path, old, new, line = EDITS[case]
    report = await shared_workspace(PROJECTS[engine], python=web_python).verify(path, old, new)
    assert report.gaps == ([f"no passing test rendered all of {path}:{line}"] if line else [])
    assert report.verdict == ("unproven" if line else "verified"), report.message


async def test_stored_results_prove_as_much_as_a_run(workspace, web_python):
    workspace.write(PROJECTS["django"].replace("<hr>", "<br>")).flags["python"] = web_python
    await workspace.build_map()
    workspace.write(PROJECTS["django"])
    reports = [await workspace.verify(PAGE, "<hr>", "<br>") for _ in range(2)]
    assert [report.verdict for report in reports] == ["verified", "verified"]
    assert reports[1].tests.ran == 0


async def test_a_command_that_runs_as_written(workspace, web_python):
    command = "python manage.py test --shuffle=1"
    workspace.write(PROJECTS["django"]).flags.update(python=web_python, test_command=command)
    assert (await workspace.verify(PAGE, "<hr>", "<br>")).verdict == "verified"
    assert (await workspace.verify(PAGE, "Sorry", "Alas")).gaps == [
        f"no passing test rendered all of {PAGE}:5"
    ]
