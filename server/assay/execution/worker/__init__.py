"""The test worker. It runs in the user's interpreter, from Python 3.9 on.

It is copied out of Assay and imported as `_assay_worker`, so it uses only relative imports, the standard
library and the user's own pytest.

The conversation, in JSON lines:

    runner: a suite   ->  worker: `collected`
    runner: a plan    ->  worker: `start` and `result` for each test, `done`, then `ended`   (repeated)
    runner: null      ->  worker: `closed`

A `collected`, `result` or `session` event also has what each unit has used since the event before.
After `looking`, and between `preparing` and `prepared`, the time that passes is not the test's.
Where a plan has run the whole suite, `ending` and `session` come before `done`.

With fork, a suite is collected in a child of the worker and each plan runs in a child of that. Without
it, the worker takes one suite and one plan, and exits.

The worker of a shell takes commands instead, and answers each with `done`.
"""

import os

LIB = os.path.dirname(os.path.dirname(__file__))
"""The folder that holds this package and its `sitecustomize`. It leads PYTHONPATH in the sandbox."""
