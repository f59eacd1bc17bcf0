"""Standing in for a run of the whole suite: run what a change could affect, and reuse the rest.

The selection by names is only the start, because two things are observed and not predicted. Top-level statements that
the change affects are watched as they are imported, and tests are watched for the state that they leave. Where either
may differ from the base, whatever could read that state is added, and the tests run again together and in order.
"""

from assay.testing.affected.run import AffectedRun
from assay.testing.affected.wish import Wish

__all__ = ["AffectedRun", "Wish"]
