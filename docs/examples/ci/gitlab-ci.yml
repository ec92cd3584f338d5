# .gitlab-ci.yml
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "web" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

default:
  image: node:22-bookworm

variables:
  GIT_DEPTH: 0

.agentrun:
  before_script:
    - |
      git clone "$SOURCE_URL" /opt/source
      git -C /opt/source checkout --detach "$SOURCE_COMMIT"
      /opt/source/scripts/build
      install /opt/source/build/agentrun /usr/local/bin/
      npm install --global @anthropic-ai/claude-code
  artifacts:
    when: always
    paths: [out]
    reports:
      junit: out/junit.xml

fix:
  extends: .agentrun
  rules:
    - if: $MERGE_REQUEST == null
  script:
    - |
      work=$(mktemp -d)
      git clone --quiet . "$work"
      mkdir out
      agentrun claude-code --prompt "npm test fails. Fix the code under src/, not the tests." \
        --cwd "$work" --deny-read "$CI_PROJECT_DIR" --deny-read "$CI_PROJECT_DIR.tmp" \
        --setup "npm ci" --setup-host registry.example.com \
        --check "npm test" \
        --policy must_change --policy "only_paths=src/**" --policy no_secrets \
        --timeout 20m --max-turns 60 \
        --format text --patch out/fix.patch \
        --report junit=out/junit.xml --report html=out/report.html

propose:
  needs: [fix] # So it runs only on a pass.
  rules:
    - if: $MERGE_REQUEST == null
  environment: propose
  script:
    - |
      git apply --index out/fix.patch
      git -c user.name=agentrun -c user.email=agentrun@example.com \
        commit --message "Fix the failing test"
      git push "https://agentrun:$PUSH_TOKEN@$CI_SERVER_FQDN/$CI_PROJECT_PATH.git" \
        "HEAD:refs/heads/agentrun/fix-$CI_PIPELINE_ID" \
        -o merge_request.create -o merge_request.target="$CI_DEFAULT_BRANCH"

review:
  extends: .agentrun
  rules:
    - if: $MERGE_REQUEST =~ /^[0-9]+$/
  script:
    - |
      work=$(mktemp -d)
      git fetch --quiet origin "refs/merge-requests/$MERGE_REQUEST/head:refs/heads/review"
      git clone --quiet --branch review . "$work"
      mkdir out
      agentrun claude-code --prompt "Review git diff $CI_COMMIT_SHA...HEAD. Answer with JSON \
        only, without a code fence, that fits this schema: $(cat review.schema.json)" \
        --cwd "$work" --deny-read "$CI_PROJECT_DIR" --deny-read "$CI_PROJECT_DIR.tmp" \
        --read-only --network none --context none --config-ref "$CI_COMMIT_SHA" \
        --policy result_json="$CI_PROJECT_DIR/review.schema.json" \
        --timeout 10m --max-turns 40 \
        --format text --report result=out/review.json --report junit=out/junit.xml
