"""Tests that need no model: each asserts today's result of a call that tells the code from a mutant."""

import ast
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import count

from assay.core.text import words_in
from assay.syntax.layout import plain_lines
from assay.syntax.mutants import Mutant
from assay.syntax.names import bound_by, module_names
from assay.syntax.new_tests import TestFile, WrittenTests, read_tests
from assay.syntax.site import Site
from assay.syntax.symbols import parse, parse_strictly
from assay.testing.differential.comparer import Comparer
from assay.testing.differential.recording import CallRecorder, Style
from assay.testing.mutation import MutationTester
from assay.testing.patch_runner import PatchRunner
from assay.testing.strength import JudgedMutant

_DRAFTS_PER_SURVIVOR = 3
_USES_A_SET = re.compile(r"\b(frozen)?set\(|\{[^:{}]*(,| for )[^:{}]*\}|\.keys\(\) *[-&|^]")


async def record_tests(
    mutation: MutationTester,
    site: Site,
    survivors: Sequence[JudgedMutant],
    module: str,
    file: TestFile,
    style: Style,
) -> WrittenTests:
    """Tests of the function at `site` in `module`, to be added to `file`.

    A *witness* is a call on which a survivor and the real code differ. The calls that are witnesses for the most
    survivors come first, so that few tests are needed.
    """
    comparer = Comparer.for_patches(PatchRunner(mutation.tester, mutation.snapshot, mutation.suite), site)
    style = replace(style, in_a_class=file.class_for(False) in file.classes)
    recorder = CallRecorder(comparer.subject.old, site.text, style)
    pairs = [
        (survivor.mutant, witness) for survivor in survivors for witness in survivor.separation.witnesses
    ]
    shared = Counter(witness.call for _, witness in pairs)
    pairs.sort(key=lambda pair: -shared[pair[1].call])
    # A result whose order comes from a set would differ in another process, so its test must not assert the order.
    unordered = [False for _ in pairs]
    if pairs and _USES_A_SET.search(site.text):
        unordered = await comparer.follow_set_order([(witness.given, witness.real) for _, witness in pairs])
    taken = module_names(plain_lines(file.text))
    names = _test_names(site.name, words_in(file.text))
    drafts, bodies, lines = Counter[Mutant](), set[str](), list[str]()
    for (mutant, witness), any_order in zip(pairs, unordered, strict=True):
        if drafts[mutant] < _DRAFTS_PER_SURVIVOR and (nameless := recorder.write("", witness, any_order)):
            drafts[mutant] += 1
            # A result may be a secret, which must not be written into a test.
            is_public = all(mutation.tester.redactor.redact_output(line) == line for line in nameless[2:])
            if is_public and str(nameless) not in bodies:
                bodies.add(str(nameless))
                lines += recorder.write(next(names), witness, any_order) or ()
    return read_tests([(parse_strictly("\n".join(lines)), lines)], taken, _imports(site, module), file)


def _test_names(function: str, taken: Collection[str]) -> Iterator[str]:
    """For `Cart.addItem`: `cart_add_item_case_1` and so on, but none that is taken in snake case or camel case."""
    stem = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[._]+", "_", function).strip("_").lower()
    squashed = {name.replace("_", "").lower() for name in taken}
    names = (f"{stem}_case_{number}" for number in count(1))
    return (name for name in names if f"test{name.replace('_', '')}" not in squashed)


def _imports(site: Site, module: str) -> str:
    """Imports of every name that the module has, since any of them may be part of an argument or a result."""
    tree = parse(site.text)
    body = tree.body if tree else []
    absolute = [
        n for n in body if isinstance(n, ast.Import) or (isinstance(n, ast.ImportFrom) and not n.level)
    ]
    own = sorted({name for node in body if node not in absolute for name in bound_by(node)} - {"*"})
    copied = (Site(site.path, site.text, "", node).written(node) for node in absolute)
    return "\n".join([*copied, f"from {module} import {', '.join(own)}"])
