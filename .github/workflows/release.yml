# Builds the wheels, the C libraries and the NuGet package, and attaches them to a draft release.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { os: ubuntu-22.04, rid: linux-x64 }
          - { os: ubuntu-22.04-arm, rid: linux-arm64 }
          - { os: macos-latest, rid: osx-arm64 }
          - { os: windows-latest, rid: win-x64 }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Build the C library
        run: |
          cargo build --locked --release -p broker-ffi
          mkdir -p out/c "runtimes/${{ matrix.rid }}/native" dist
          if [[ $RUNNER_OS == Windows ]]; then
            cp include/dialogbroker.h LICENSE-* target/release/dialogbroker.{dll,dll.lib,lib} out/c
          else
            DESTDIR=out/c broker-ffi/install/install target/release /usr/local
          fi
          find out/c \( -name '*.so' -o -name '*.dylib' -o -name '*.dll' \) -exec cp {} "runtimes/${{ matrix.rid }}/native" \;
          tar -czf "dist/libdialogbroker-${{ matrix.rid }}.tar.gz" -C out/c .
      - uses: PyO3/maturin-action@v1
        with:
          args: --locked --release --out dist --target-dir target-wheel
          manylinux: auto
      - name: Run an example from the wheel
        run: |
          pip install --no-index dist/*.whl
          python examples/orders.py
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.rid }}
          path: |
            dist
            runtimes

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - uses: actions/setup-dotnet@v4
        with:
          dotnet-version: "10.0.x"
      - run: dotnet pack dotnet/DialogBroker --output dist "-p:RuntimesDir=$PWD/runtimes"
      - if: github.ref_type == 'tag'
        run: gh release create "$GITHUB_REF_NAME" --draft --notes-file CHANGELOG.md dist/*
        env:
          GH_TOKEN: ${{ github.token }}
