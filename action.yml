name: Assay
description: Judge a pull request with the project's own tests and checkers, and annotate what they do not prove.
inputs:
  base:
    description: >-
      The revision to compare with, whose history the checkout must have. By default it is the first parent of the
      pull request's merge commit.
    default: ""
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

    - id: install
      name: Install Assay
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        cd "$GITHUB_ACTION_PATH"
        programs="$RUNNER_TEMP/assay/bin"
        if [ "$RUNNER_OS" = Windows ]; then programs="$RUNNER_TEMP/assay/Scripts"; fi
        "$PYTHON" -m venv --without-pip "$RUNNER_TEMP/assay"
        pip=("$PYTHON" -m pip --python "$RUNNER_TEMP/assay" --quiet --disable-pip-version-check install)
        "${pip[@]}" uv==0.14.0
        # A check asks no model, and the packages for models are half of the download.
        printf '%s\n' gguf huggingface-hub mcp ml-dtypes numpy openai openai-agents safetensors xllamacpp |
          "$programs/uv" pip install --quiet --no-config --python "$RUNNER_TEMP/assay" \
            --excludes - --constraints constraints.txt . ||
          "${pip[@]}" --constraint constraints.txt . # Only pip reads pip's configuration, such as a private index.
        echo "assay=$programs/assay" >> "$GITHUB_OUTPUT"

    - id: sandbox
      name: Allow the sandbox its user namespaces
      if: runner.os == 'Linux'
      shell: bash
      run: |
        # Ubuntu forbids them from 24.04. A runner of your own outlives the job, so its settings are left to you.
        setting=kernel.apparmor_restrict_unprivileged_userns
        if [ "$(sysctl -n "$setting" 2>/dev/null)" != 1 ]; then exit 0; fi
        if [ "$RUNNER_ENVIRONMENT" = github-hosted ] && sudo -n sysctl -q -w "$setting=0"; then exit 0; fi
        echo "::warning title=Assay::Tests get a weaker sandbox, with no /tmp. Set $setting=0 on this runner."

    - id: base
      name: Find the base
      shell: bash
      env:
        GIVEN: ${{ inputs.base }}
        PULL_HEAD: ${{ github.event.pull_request.head.sha }}
        EVENT_BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
      run: |
        base=${GIVEN:-$EVENT_BASE}
        # The event's base can be older than the commit that GitHub merged the pull request into.
        read -r first second _ <<< "$(git cat-file commit HEAD | sed -n '/^$/q; s/^parent //p' | xargs)"
        if [ -z "$GIVEN" ] && [ -n "$second" ] && [ "$second" = "$PULL_HEAD" ]; then
          base=$first
          if ! git rev-parse --quiet --verify HEAD^1 > /dev/null; then
            git fetch --quiet --no-tags --depth=2 origin "$(git rev-parse HEAD)" ||
              { echo "::error title=Assay::The base is not here. Check out with fetch-depth: 2."; exit 1; }
          fi
        fi
        echo "revision=${base:?Give the input base, or run this on a pull request}" >> "$GITHUB_OUTPUT"

    - id: check
      name: Check the change
      shell: bash
      env:
        PROGRAM: ${{ steps.install.outputs.assay }}
        BASE: ${{ steps.base.outputs.revision }}
        STRICT: ${{ inputs.strict }}
        ASSAY_PYTHON: ${{ inputs.python }}
      run: |
        options=(--base "$BASE" --strength --github)
        if [ "$STRICT" = true ]; then options+=(--strict); fi
        "$PROGRAM" check "${options[@]}"
