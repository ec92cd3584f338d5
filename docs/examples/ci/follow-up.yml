# .github/workflows/follow-up.yml
on: { pull_request_review_comment: { types: [created] } }
permissions: { contents: write, pull-requests: write }
jobs:
  follow-up:
    if: startsWith(github.event.comment.body, '/agent')
    concurrency: { group: "agent-${{ github.event.pull_request.number }}", queue: max }
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with: { ref: "${{ github.event.pull_request.base.ref }}", persist-credentials: false }
      - uses: example/agentrun@v0.1.0
        id: agent
        env: { ANTHROPIC_API_KEY: "${{ secrets.ANTHROPIC_API_KEY }}" }
        with:
          pull-request: ${{ github.event.pull_request.head.ref }}
          prompt: |
            Follow a review of ${{ github.event.comment.path }}

            ${{ github.event.comment.body }}
            ${{ github.event.comment.diff_hunk }}
          setup: npm ci
          setup-hosts: registry.example.com
          checks: npm test
          policies: must_change
          timeout: 20m
      - uses: actions/upload-artifact@v4
        if: failure() && steps.agent.outputs.reports
        with: { path: "${{ steps.agent.outputs.reports }}" }
