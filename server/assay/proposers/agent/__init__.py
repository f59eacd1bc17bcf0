"""The proposer that asks a language model. Importing it loads neither the Agents SDK nor a model."""

from assay.proposers.agent.proposer import AgentProposer
from assay.proposers.models.choice import HOW_TO_GET_A_MODEL, ModelChoice, choose_model, needs_consent
from assay.proposers.models.consent import record_consent

__all__ = [
    "HOW_TO_GET_A_MODEL",
    "AgentProposer",
    "ModelChoice",
    "choose_model",
    "needs_consent",
    "record_consent",
]
