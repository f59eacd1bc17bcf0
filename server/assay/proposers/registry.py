"""Every proposer, cheapest first. Each is a module with `applies` and `propose`."""

from dataclasses import dataclass, replace

from assay.proposers import autofix
from assay.proposers.agent import proposer as agent
from assay.proposers.base import Case, Proposals, Proposer
from assay.proposers.completion import proposer as completion
from assay.proposers.search import proposer as search


@dataclass(frozen=True)
class _WithStrongerModel:
    proposer: Proposer

    def _promote(self, case: Case) -> Case:
        models = case.models
        stronger = models and models.stronger and replace(models, first=models.stronger, stronger=None)
        return replace(case, models=stronger)

    def applies(self, case: Case) -> bool:
        return self.proposer.applies(self._promote(case))

    def propose(self, case: Case) -> Proposals:
        return self.proposer.propose(self._promote(case))


PROPOSERS: tuple[Proposer, ...] = (
    autofix,
    search,
    agent,
    completion,
    _WithStrongerModel(agent),
    _WithStrongerModel(completion),
)
