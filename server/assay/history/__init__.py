"""What Assay keeps between runs."""
