"""Telling the user of a plain editor how a run ended."""

from collections.abc import Mapping
from typing import Any

from lsprotocol.types import MessageType

from assay.core.wording import listed


def announcement(report: Mapping[str, Any]) -> tuple[str, MessageType]:
    verdict, message = report["verdict"], report["message"]
    if verdict == "failed":
        return message, MessageType.Warning
    if verdict in ("clean", "question"):
        return message, MessageType.Info
    gaps = "".join(f" {gap}" for gap in report["gaps"] if gap not in message)
    if not report["diff"]:
        return f"Nothing was changed. {message}{gaps}", MessageType.Warning
    if not report["applied"]:
        return (
            f"The editor refused the {verdict} edit, so nothing was changed. {message}",
            MessageType.Warning,
        )
    where = f"to {listed(report['changed'])}, not yet saved"
    if verdict == "verified":
        return f"Applied a verified edit {where}. {message}", MessageType.Info
    return f"Applied an unproven edit {where}: review it, or undo it. {message}{gaps}", MessageType.Warning
