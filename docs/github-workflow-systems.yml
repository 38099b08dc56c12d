# Runs scratchkit's own core cases of guard level hook on macOS and Windows. Copy it to .github/workflows/.
name: systems

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  core:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - name: Core cases
        shell: bash
        run: go test -tags integration,soak -count=1 -timeout 25m -v ./magefiles/internal/e2e/everysystem
