"""Traces. `store.py` writes a run's events, and `tree.py` reads them back as one tree of spans.

Every other form is made from that tree: `rows.py` for the terminal, `page.py` for HTML, `opentelemetry_spans.py` for
JSON, OTLP and TruLens, and `metrics.py` for the scores.
"""
