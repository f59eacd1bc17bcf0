name: Assay
description: >-
  Judge a pull request with the project's own tests and checkers, and annotate what they do not prove. On the default
  branch, record the tests so that pull requests run fewer.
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
  cache:
    description: >-
      A name for the recorded results. Jobs that install different packages need different names. `false` neither
      restores nor saves any.
    default: default
  shard:
    description: K/N. Run only that share of the tests, and leave the results for a later job. It gives no verdict.
    default: ""
  shards:
    description: Take over the results of this run's `shard` jobs first.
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

    - id: plan
      name: Find the base, and whether to record
      shell: bash
      env:
        GIVEN: ${{ inputs.base }}
        PULL_HEAD: ${{ github.event.pull_request.head.sha }}
        EVENT_BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        CACHE: ${{ inputs.cache }}
        SHARD: ${{ inputs.shard }}
        PYTHON: ${{ inputs.python }}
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

        # Other events, such as pull_request_target, have the default branch as their ref and may run anyone's code.
        is_trunk=false
        if [[ "$GITHUB_EVENT_NAME" =~ ^(push|schedule|workflow_dispatch)$ ]] &&
          [ "$GITHUB_REF" = "refs/heads/$DEFAULT_BRANCH" ] && [ "$GITHUB_SHA" = "$(git rev-parse HEAD)" ]; then
          is_trunk=true
        fi
        if [ -z "$base$SHARD" ] && [ "$is_trunk" = false ]; then
          echo "::error title=Assay::Give the input base, or run this on a pull request or the default branch."
          exit 1
        fi

        # Each Python of a matrix keeps its own results.
        version=$("${PYTHON:-python}" --version 2> /dev/null || echo "$PYTHON")
        name="assay-$RUNNER_OS-$RUNNER_ARCH-$(echo "$CACHE ${version%.*}" | git hash-object --stdin | cut -c1-12)"
        {
          echo "name=$name"
          echo "wanted=$name-${base:-$GITHUB_SHA}"
          echo "shard=${SHARD%/*}"
          echo "base=$base"
          if [ -z "$SHARD" ] && [ "$CACHE" != false ]; then echo "record=$is_trunk"; fi
        } >> "$GITHUB_OUTPUT"

    - id: restore
      if: inputs.cache != 'false'
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/assay-map.gz
        key: ${{ steps.plan.outputs.wanted }}
        restore-keys: ${{ steps.plan.outputs.name }}-

    - id: download
      if: inputs.shards == 'true'
      uses: actions/download-artifact@v4
      with:
        pattern: ${{ steps.plan.outputs.name }}-shard-*
        path: ${{ runner.temp }}/assay-shards
        merge-multiple: true

    - id: import
      name: Import the recorded results
      shell: bash
      env:
        PROGRAM: ${{ steps.install.outputs.assay }}
        ASSAY_PYTHON: ${{ inputs.python }}
      run: |
        shopt -s nullglob
        import() {
          if [ $# = 0 ]; then return; fi
          "$PROGRAM" map --import "$@" 2>&1 | sed 's/^/Assay: /' ||
            echo "::warning title=Assay::Recorded results could not be imported, so more tests run."
        }
        import "$RUNNER_TEMP"/assay-map.g[z]
        import "$RUNNER_TEMP"/assay-shards/*.gz
        rm -f "$RUNNER_TEMP/assay-map.gz"

    - id: shard
      name: Run this shard
      if: inputs.shard != ''
      shell: bash
      env:
        PROGRAM: ${{ steps.install.outputs.assay }}
        SHARD: ${{ inputs.shard }}
        BASE: ${{ steps.plan.outputs.base }}
        ASSAY_PYTHON: ${{ inputs.python }}
      run: |
        export -n PROGRAM SHARD BASE # Tests must see the same variables in every step.
        options=(--shard "$SHARD" --export "$RUNNER_TEMP/assay-shard-${SHARD%/*}.gz")
        if [ -n "$BASE" ]; then options+=(--base "$BASE"); fi
        # The prefix keeps a line of a test's message from being read as a command.
        "$PROGRAM" map "${options[@]}" 2>&1 | sed 's/^/Assay: /'

    - id: upload
      if: inputs.shard != ''
      uses: actions/upload-artifact@v4
      with:
        name: ${{ steps.plan.outputs.name }}-shard-${{ steps.plan.outputs.shard }}
        path: ${{ runner.temp }}/assay-shard-${{ steps.plan.outputs.shard }}.gz
        retention-days: 1
        overwrite: true

    - id: record
      name: Record the tests
      if: steps.plan.outputs.record == 'true'
      shell: bash
      env:
        PROGRAM: ${{ steps.install.outputs.assay }}
        ASSAY_PYTHON: ${{ inputs.python }}
      run: |
        export -n PROGRAM
        "$PROGRAM" map --export "$RUNNER_TEMP/assay-map.gz" 2>&1 | sed 's/^/Assay: /'

    - id: save
      if: steps.plan.outputs.record == 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/assay-map.gz
        key: ${{ steps.plan.outputs.name }}-${{ github.sha }}

    - id: check
      name: Check the change
      if: steps.plan.outputs.base != '' && inputs.shard == ''
      shell: bash
      env:
        PROGRAM: ${{ steps.install.outputs.assay }}
        BASE: ${{ steps.plan.outputs.base }}
        STRICT: ${{ inputs.strict }}
        ASSAY_PYTHON: ${{ inputs.python }}
        ASSAY_DAEMON: "0"
      run: |
        export -n PROGRAM BASE STRICT
        options=(--base "$BASE" --strength --github)
        if [ "$STRICT" = true ]; then options+=(--strict); fi
        "$PROGRAM" check "${options[@]}"
