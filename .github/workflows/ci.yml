name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 360
    steps:
      - uses: actions/checkout@v5
        # The promises are checked against the last release.
        with: {persist-credentials: false, fetch-depth: 0}
      - uses: actions/setup-go@v6
        with: {go-version-file: go.mod}
      # The lab needs root.
      - run: sudo env "PATH=$PATH" make test
      # The whole of e2e takes helmfile and an S3 server from conda-forge.
      - if: github.ref_type == 'tag' || github.event_name == 'workflow_dispatch'
        uses: mamba-org/setup-micromamba@v2
        with: {init-shell: none}
      - if: github.ref_type == 'tag' || github.event_name == 'workflow_dispatch'
        run: sudo env "PATH=$PATH" make kubeadm-compat e2e

  dist:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        # The version comes from the tags.
        with: {persist-credentials: false, fetch-depth: 0}
      - uses: actions/setup-go@v6
        with: {go-version-file: go.mod, cache: false}
      - run: make dist
      - uses: actions/upload-artifact@v4
        with: {name: dist, path: dist, if-no-files-found: error}

  release:
    if: github.ref_type == 'tag'
    needs: [test, dist]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with: {name: dist, path: dist}
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
