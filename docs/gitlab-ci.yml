# Records the tests on the default branch, and judges merge requests with those results.
# Set the CI/CD variable ASSAY_SOURCE to Assay's source, in any form that `pip install` takes.
.assay:
  image: python:3.12
  variables:
    GIT_DEPTH: "0"
    ASSAY_DAEMON: "0"
  before_script:
    # Install your project and its tests' packages here.
    - python -m venv .venv && .venv/bin/pip install --quiet --editable . pytest
    - python -m venv /tmp/assay && /tmp/assay/bin/pip install --quiet "$ASSAY_SOURCE"
    - assay=/tmp/assay/bin/assay
  script:
    # The results are an artifact of the default branch. Unlike a shared cache, no merge request can write that.
    - |
      url="$CI_API_V4_URL/projects/$CI_PROJECT_ID/jobs/artifacts/$CI_DEFAULT_BRANCH/raw/assay-map.gz"
      earlier=$(mktemp)
      curl --silent --fail --location --output "$earlier" "$url?job=assay-record&job_token=$CI_JOB_TOKEN" &&
        "$assay" map --import "$earlier" || echo "No recorded results could be imported, so every test runs."
    - |
      if [ "$CI_PIPELINE_SOURCE" = merge_request_event ]; then
        "$assay" check --base "${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
      else
        "$assay" map --export assay-map.gz
      fi

assay-record:
  extends: .assay
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  artifacts:
    paths: [assay-map.gz]

assay-check:
  extends: .assay
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
