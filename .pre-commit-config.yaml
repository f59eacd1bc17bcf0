repos:
  - repo: local
    hooks:
      - id: assay
        name: assay check
        entry: python3 dev.py check --staged
        language: system
        pass_filenames: false
        always_run: true
