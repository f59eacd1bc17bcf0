"""The real time, whatever the tests do to it.

freezegun replaces every module variable that holds one of `time`'s functions, so these are wrapped.
"""

import time
from functools import partial

wall_time = partial(time.perf_counter)
processor_time = partial(time.process_time)
