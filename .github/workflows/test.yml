name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      # Slurm and sshd need the real root user, who does not own the checkout.
      - run: |
          sudo git config --system --add safe.directory "$PWD"
          sudo env CI=true PATH="$PATH" scripts/test
