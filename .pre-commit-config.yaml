# The same tools, at the same versions, as CI.
repos:
  - repo: local
    hooks:
      - id: lint
        name: ruff, mypy and the import contract
        entry: make lint
        language: system
        pass_filenames: false
        types_or: [python, toml]
