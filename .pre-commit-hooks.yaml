- id: harness-policy-lint
  name: harness policy lint
  description: Finds rules in agent.toml that allow too much or never match, and denied files that git tracks.
  entry: harness policy lint
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: "3.2.0"

- id: harness-policy-test
  name: harness policy test
  description: Runs the [[test]] cases in agent.toml.
  entry: harness policy test
  language: python
  pass_filenames: false
  files: ^agent\.toml$
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: "3.2.0"
