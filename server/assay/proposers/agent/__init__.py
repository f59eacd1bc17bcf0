"""The proposer whose model works with tools."""
