name: macOS

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  seatbelt:
    runs-on: macos-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: brew install ripgrep
      - run: pip install -e ".[dev]"
      - name: The self-test passes
        run: python -c "import sys; from harness.sandbox.runner import probe; sys.exit(probe() or None)"
      - name: The promises hold
        run: pytest tests/sandbox
