# Assay must be on PATH. In an environment that pre-commit made, it would not see the project's own.
- id: assay
  name: assay check
  description: Judge the staged changes with the project's own tests and checkers.
  entry: assay check --staged
  language: system
  pass_filenames: false
  always_run: true
  require_serial: true
  stages: [pre-commit]
