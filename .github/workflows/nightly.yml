# A pull request gets `ci/nightly --quick`, and each night gets all of it. Both run in shards.
name: nightly

on:
  pull_request:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  shard:
    runs-on: ubuntu-latest
    timeout-minutes: 240
    # The system that tensan is tested on. TSan and LSan need calls that containers usually forbid.
    container:
      image: debian:12
      options: --init --cap-add SYS_PTRACE --security-opt seccomp=unconfined
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    env:
      CCACHE_DIR: ${{ github.workspace }}/build/ccache
      SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
      TENSAN_REQUIRE_OPTIONAL: 1
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          path: build/ccache
          key: ccache-${{ github.event_name }}-${{ matrix.shard }}-${{ github.sha }}
          restore-keys: ccache-${{ github.event_name }}-${{ matrix.shard }}-
      - uses: actions/cache/restore@v4
        with:
          path: |
            build/corpus
            build/nightly/summary.json
          key: nightly-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: nightly-
      - run: ci/setup optional
      - if: github.event_name == 'pull_request'
        run: ci/nightly --quick --shard "$SHARD" --out build/shard
      - if: github.event_name != 'pull_request'
        run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates
      - if: github.event_name != 'pull_request'
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - if: github.event_name != 'pull_request'
        run: ci/nightly --budget 180 --shard "$SHARD" --out build/shard
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: build/shard
          overwrite: true

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    container: debian:12
    permissions:
      contents: read
      actions: read # In a private repository, the SARIF upload needs it to look up this run.
      security-events: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # Last night's summary says which findings are new.
      - uses: actions/cache/restore@v4
        with:
          path: |
            build/corpus
            build/nightly/summary.json
          key: nightly-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: nightly-
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: build/shards
      - run: ci/nightly --merge build/shards/*
      - if: always() && github.event_name != 'pull_request' && hashFiles('build/nightly/junit.xml') != ''
        uses: actions/cache/save@v4
        with:
          path: |
            build/corpus
            build/nightly/summary.json
          key: nightly-${{ github.run_id }}-${{ github.run_attempt }}
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: build/nightly
          overwrite: true
      # GitHub refuses the upload where code scanning is not enabled, and may refuse it for a pull
      # request from a fork. Neither says anything about the code, so the job goes on.
      - if: always() && hashFiles('build/nightly/findings.sarif') != ''
        id: sarif
        continue-on-error: true
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: build/nightly/findings.sarif
          category: tensan-nightly
      - if: always() && steps.sarif.outcome == 'failure'
        run: echo "::warning::The SARIF upload failed; see its step. The report artifact has the findings."
