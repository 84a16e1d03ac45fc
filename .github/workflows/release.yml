name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]
  # Builds everything and releases nothing.
  workflow_dispatch:

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  build:
    name: Build for ${{ matrix.arch }}
    # build.rs compiles the probe's C programs, so each architecture has a native runner.
    strategy:
      matrix:
        include:
          - { arch: x86_64, runner: ubuntu-24.04 }
          - { arch: aarch64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 40
    permissions:
      contents: read
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: pipx install maturin==1.16.0
      # Static, so that it starts on any Linux. Naming the target keeps that flag away from the procedural macros.
      - name: Build the wheel
        run: maturin build --release --target "$ARCH-unknown-linux-gnu" --compatibility manylinux2014 --out dist
        env:
          RUSTFLAGS: -C target-feature=+crt-static
      - name: Pack the wheel's binary, under the name that action/run.sh downloads
        run: |
          unzip -j dist/*.whl '*/scripts/layoutlint'
          chmod +x layoutlint
          version=$(./layoutlint --version | cut -d ' ' -f 2)
          if [[ $GITHUB_REF_TYPE == tag && $GITHUB_REF_NAME != "v$version" ]]; then
            echo "::error::The tag does not match version $version in Cargo.toml"
            exit 1
          fi
          tar -czf "dist/layoutlint-$version-$ARCH-linux.tar.gz" layoutlint LICENSE-APACHE LICENSE-MIT
      - name: Lint the wheel
        uses: ./ # zizmor: ignore[self-repository] actionlint checks the inputs only in this form
        with:
          wheels: dist/*.whl
          binary: ./layoutlint
      - if: matrix.arch == 'x86_64'
        run: maturin sdist --out dist
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ matrix.arch }}
          path: dist
          if-no-files-found: error

  release:
    name: Draft the release
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write # to create the release
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          merge-multiple: true
      - run: sha256sum layoutlint-* > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes layoutlint-* SHA256SUMS
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
