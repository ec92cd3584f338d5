# .github/workflows/review.yml
name: review
on:
  pull_request_target:
    types: [labeled]
permissions: {}

jobs:
  review:
    if: github.event.label.name == 'review'
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0
          persist-credentials: false
          allow-unsafe-pr-checkout: true
      - name: Take the schema from the base, and write the prompt
        run: |
          git show "$GITHUB_SHA:review.schema.json" >"$RUNNER_TEMP/schema.json"
          echo "Review git diff $GITHUB_SHA...HEAD. Answer with JSON only, without a code fence," \
            "that fits this schema: $(cat "$RUNNER_TEMP/schema.json")" >"$RUNNER_TEMP/prompt.txt"
      - uses: example/agentrun@v0.1.0
        id: review
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        with:
          prompt-file: ${{ runner.temp }}/prompt.txt
          policies: result_json=${{ runner.temp }}/schema.json
          timeout: 10m
          max-turns: 40
          options: |
            --read-only
            --network none
            --context none
            --config-ref ${{ github.sha }}
      - name: Fail on a high risk
        env:
          REVIEW: ${{ steps.review.outputs.result }}
        run: |
          jq --exit-status '.risk != "high"' <<<"$REVIEW"
