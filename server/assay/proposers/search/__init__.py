"""Repair search: fixing small bugs with no model, by trying many small edits."""
