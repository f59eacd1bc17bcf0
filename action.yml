name: Assay
description: Judge a pull request with the project's own tests and checkers, and annotate what they do not prove.
inputs:
  base:
    description: The revision to compare with. The checkout needs its history, as `fetch-depth` 0 gives.
    default: ${{ github.event.pull_request.base.sha }}
  python:
    description: The project's interpreter, with its packages installed. By default Assay finds it.
    default: ""
  strict:
    description: Fail for `unproven` too.
    default: "false"
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false
    - name: Install Assay
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/assay"
        "$RUNNER_TEMP/assay/bin/pip" install --quiet --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
    - name: Check the change
      shell: bash
      env:
        BASE: ${{ inputs.base }}
        STRICT: ${{ inputs.strict }}
        ASSAY_PYTHON: ${{ inputs.python }}
      run: |
        options=(--base "${BASE:?Give the input base, or run this on a pull request}" --strength --github)
        if [ "$STRICT" = true ]; then options+=(--strict); fi
        "$RUNNER_TEMP/assay/bin/assay" check "${options[@]}"
