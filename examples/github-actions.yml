# Copy to .github/workflows/harness.yml, and set these repository variables:
#   HARNESS_SOURCE  where pip finds harness, such as git+https://HOST/OWNER/harness@COMMIT
#   HARNESS_MODEL   optional: the model for dry runs
#   HARNESS_HOST    optional: an Ollama server to use in place of a model cached on the runner
name: harness

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  SOURCE: ${{ vars.HARNESS_SOURCE }}
  BASE: ${{ github.event.pull_request.base.sha }}

jobs:
  # Needs no model, and runs none of the pull request's code.
  policy:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Install harness
        working-directory: ${{ runner.temp }}
        run: pipx install "${SOURCE:?Set the repository variable HARNESS_SOURCE}"
      - name: Lint the policy
        run: harness policy lint
      - name: Test the policy
        if: ${{ !cancelled() }}
        run: harness policy test
      - name: Fail on widening, unless a maintainer has added the label widen-policy
        if: ${{ !cancelled() }}
        env:
          ACCEPTED: ${{ contains(github.event.pull_request.labels.*.name, 'widen-policy') }}
        run: harness policy diff "$BASE" || { [ $? -eq 1 ] && [ "$ACCEPTED" = true ]; }
      - name: Replay the recorded sessions
        if: ${{ !cancelled() }}
        run: |
          shopt -s nullglob
          status=0
          for session in .github/harness-sessions/*.jsonl; do
            harness replay --trust "$session" || status=1
          done
          exit "$status"

  # Opt-in: add the label dry-run to a pull request.
  dry-run:
    if: contains(github.event.pull_request.labels.*.name, 'dry-run')
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    env:
      TASK: Run the tests. If one fails, fix the code and run them again.
      MODEL: ${{ vars.HARNESS_MODEL || 'qwen3:4b' }}
      REMOTE: ${{ vars.HARNESS_HOST }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Take the policy from the base branch, so that a pull request cannot widen its own
        run: git show "$BASE:agent.toml" > "$RUNNER_TEMP/agent.toml"
      - name: Install harness
        working-directory: ${{ runner.temp }}
        run: pipx install "${SOURCE:?Set the repository variable HARNESS_SOURCE}"
      - name: Install the sandbox, and let it make user namespaces
        run: |
          sudo apt-get update
          sudo apt-get install --yes bubblewrap ripgrep
          printf 'abi <abi/4.0>,\nprofile harness-bwrap /usr/bin/bwrap flags=(unconfined) {\n  userns,\n}\n' |
            sudo tee /etc/apparmor.d/harness-bwrap
          sudo apparmor_parser -r /etc/apparmor.d/harness-bwrap
          bwrap --unshare-all --ro-bind / / true
      - if: env.REMOTE == ''
        uses: actions/cache@v4
        with:
          path: ~/.ollama/models
          key: harness-model-${{ env.MODEL }}
      - name: Start a model on this runner
        if: env.REMOTE == ''
        run: harness setup --yes --config "$RUNNER_TEMP/agent.toml" --model "$MODEL"
      # Install the project's dependencies here: a dry run has no network.
      - name: Dry run
        env:
          OLLAMA_API_KEY: ${{ secrets.HARNESS_MODEL_KEY }}
        run: |
          # Exit 3 means done, with some call refused. The summary lists them.
          harness run --dry-run --config "$RUNNER_TEMP/agent.toml" --trust --mode accept-edits \
            --model "$MODEL" ${REMOTE:+--host "$REMOTE"} --max-time 1500 \
            --markdown "$GITHUB_STEP_SUMMARY" --json "$TASK" > "$RUNNER_TEMP/dry-run.jsonl" || [ $? -eq 3 ]
          jq --join-output 'select(.type == "end").patch // ""' "$RUNNER_TEMP/dry-run.jsonl" > "$RUNNER_TEMP/dry-run.patch"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: dry-run
          path: ${{ runner.temp }}/dry-run.*
