"""Telling the user of a plain editor how a run ended."""

from collections.abc import Mapping
from typing import Any

from lsprotocol.types import MessageType


def announcement(report: Mapping[str, Any]) -> tuple[str, MessageType]:
    verdict, message = report["verdict"], report["message"]
    if verdict == "failed":
        return message, MessageType.Warning
    if verdict in ("clean", "question"):
        return message, MessageType.Info
    if not report["applied"]:
        return (
            f"The editor refused the {verdict} edit, so nothing was changed. {message}",
            MessageType.Warning,
        )
    if verdict == "verified":
        return f"Applied a verified edit. {message}", MessageType.Info
    gaps = "".join(f" {gap}" for gap in report["gaps"] if gap not in message)
    return f"Applied an unproven edit: review it, or undo it. {message}{gaps}", MessageType.Warning
