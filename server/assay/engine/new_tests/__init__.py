"""Writing tests. Generate, `assay.generateTests` and strengthen all do it with these modules."""
