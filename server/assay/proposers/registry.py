"""Every proposer, cheapest first. Each is a module with `applies` and `propose`."""

from assay.proposers import autofix
from assay.proposers.agent import proposer as agent
from assay.proposers.base import Proposer
from assay.proposers.search import proposer as search

PROPOSERS: tuple[Proposer, ...] = (autofix, search, agent)
