from assay.execution.worker.frameworks.branches import WHOLE, Branch, columns_of


def test_a_line_needs_each_branch_that_touches_it():
    """`if` is on line 1, `else` on 3 and `endif` on 5. Line 2 holds a whole `for`."""
    loop, then, otherwise = Branch(2, 2), Branch(1, 3), Branch(3, 5)
    branches = [loop, then, otherwise, WHOLE]

    def needed(line):
        found = zip(branches, columns_of(branches, [line]), strict=True)
        return {columns[0][1] // 2: branch for branch, columns in found if columns}

    assert needed(1) == {0: WHOLE, 1: then}
    assert needed(2) == {0: then, 1: loop}
    assert needed(3) == {0: then, 1: WHOLE, 2: otherwise}
    assert needed(4) == {0: otherwise}
    assert needed(6) == {0: WHOLE}
