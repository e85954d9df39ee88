name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  # The corpus suite's data is not in the repository, and the benchmark needs a quiet machine. Neither runs here.
  test:
    name: Unit and e2e, no corpus (Node ${{ matrix.node }}, Kubernetes ${{ matrix.kubernetes }})
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        node: ['20', '24']
        kubernetes: ['1.30', '1.34']
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # The upgrade test builds the first release from the history.
          fetch-depth: 0
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run
        env:
          CRD_GUARD_TEST_KUBERNETES: ${{ matrix.kubernetes }}

  kind:
    name: Image and chart on kind
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: '24'
          cache: npm
      - uses: mamba-org/setup-micromamba@v2
      - uses: helm/kind-action@v1
        with:
          install_only: true
      - run: npm ci
      - run: npm run kind
