# Copy to .github/workflows/scratch.yml, and put your app's name for "app".
name: scratch

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  scratch:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod

      # test:safe is offline, so the modules must be there first.
      # A compiled magefile keeps exit codes and signals, which `go tool` and `go run` lose.
      - name: Prepare
        id: prepare
        run: |
          go mod download
          go tool mage -compile "$RUNNER_TEMP/mage"
          echo "SCRATCH_REPORT=$RUNNER_TEMP/scratch.jsonl" >> "$GITHUB_ENV"

      # One target a step, so that each has its own exit code. With exec, a cancel reaches the run.
      - name: Unit tests
        run: exec "$RUNNER_TEMP/mage" test:safe
      - name: App suite
        if: ${{ !cancelled() && steps.prepare.outcome == 'success' }}
        run: exec "$RUNNER_TEMP/mage" scratch:run app

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: scratch-report
          path: ${{ runner.temp }}/scratch.jsonl
          if-no-files-found: ignore
