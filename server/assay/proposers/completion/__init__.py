"""The proposer for models without tools: one prompt in, one function out."""
