name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly

jobs:
  matrix:
    # For a GPU, set the repository variable NIGHTLY_RUNNER to the label of a runner that has one,
    # and NIGHTLY_GPU to "nvidia".
    runs-on: ${{ vars.NIGHTLY_RUNNER || 'ubuntu-latest' }}
    container:
      image: rust:1-bookworm
      options: ${{ vars.NIGHTLY_GPU && '--gpus all' || '--init' }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5

      - name: Install the compilers
        run: scripts/install-compilers

      # A cache entry cannot be changed, so each night saves a new one and restores the newest.
      - name: Restore last night's run and builds
        uses: actions/cache/restore@v4
        with:
          path: |
            .offmatrix
            reports/nightly
          key: nightly-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: nightly-

      - name: Run the matrix
        env:
          REQUIRE_DEVICE: ${{ vars.NIGHTLY_GPU && format('--require-device={0}', vars.NIGHTLY_GPU) || '' }}
        run: >
          cargo run --locked --release -- run --baseline reports/nightly --out reports/nightly
          --require-toolchain 'gcc-*' --require-toolchain clang-cpu --require-toolchain nvcc
          ${REQUIRE_DEVICE:+"$REQUIRE_DEVICE"}

      - name: Keep them for tomorrow
        if: ${{ !cancelled() }}
        uses: actions/cache/save@v4
        with:
          path: |
            .offmatrix
            reports/nightly
          key: nightly-${{ github.run_id }}-${{ github.run_attempt }}

      - name: Publish the reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: offmatrix-report
          path: reports/nightly
