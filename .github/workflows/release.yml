# Builds what a release holds, and tries each piece. A tag also makes a draft release. Nothing goes to a registry.
name: Release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
env:
  RUST: "1.95"

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu}
          - {runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu}
          - {runner: macos-15-intel, target: x86_64-apple-darwin}
          - {runner: macos-15, target: aarch64-apple-darwin}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: The tag names the version
        if: github.ref_type == 'tag'
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - uses: PyO3/maturin-action@v1
        with:
          rust-toolchain: ${{ env.RUST }}
          target: ${{ matrix.target }}
          # Not musl: a static program cannot load the warehouses' drivers.
          manylinux: "2_28"
          # For OpenSSL's build.
          before-script-linux: dnf install -y perl-core
          args: --release --strip --out wheels
      - uses: actions/setup-python@v6
        with:
          python-version: "3.10"
      - name: Run the demo and the README's example
        run: |
          python -m venv "$RUNNER_TEMP/environment"
          cd "$RUNNER_TEMP"
          environment/bin/pip install --no-index "$GITHUB_WORKSPACE"/wheels/*.whl
          environment/bin/rowdrift demo --once --listen 127.0.0.1:0
          # shellcheck disable=SC2016
          awk '/^```/ { on = $0 == "```python"; next } on' "$GITHUB_WORKSPACE/README.md" > example.py
          environment/bin/python example.py
      - name: Pack the wheel's binary
        env:
          TARGET: ${{ matrix.target }}
        run: |
          mkdir dist
          cp wheels/*.whl dist
          tar -czf "dist/rowdrift-$TARGET.tar.gz" LICENSE -C "$RUNNER_TEMP/environment/bin" rowdrift
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  image:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {runner: ubuntu-24.04, architecture: amd64}
          - {runner: ubuntu-24.04-arm, architecture: arm64}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    env:
      ARCHITECTURE: ${{ matrix.architecture }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: docker build --tag rowdrift .
      - run: docker run --rm rowdrift demo --once
      - name: Save the image
        shell: bash
        run: docker save rowdrift | gzip > "rowdrift-image-$ARCHITECTURE.tar.gz"
      - uses: actions/upload-artifact@v4
        with:
          name: image-${{ matrix.architecture }}
          path: rowdrift-image-*.tar.gz
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: [wheel, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum rowdrift-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes rowdrift-* SHA256SUMS
