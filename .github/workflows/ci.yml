name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      # The tool suite installs Debian 12's packages, and conda-forge's source of this very Rust.
      image: rust:1.95.0-bookworm
      # Without this, nothing in the container reaps orphaned processes.
      options: --init
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Install Python, clippy and rustfmt
        run: |
          apt-get update
          apt-get install -y --no-install-recommends python3-venv
          rustup component add clippy rustfmt
      - name: Let the container's root use the runner's checkout
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run
