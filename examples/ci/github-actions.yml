# Copy this to .github/workflows/, and ship.sh to the root of the repository.
name: ship
on:
  push:
    branches: [main]
# One run at a time, so that an older build cannot overtake a newer one.
concurrency: ship
jobs:
  ship:
    runs-on: [self-hosted, linux] # with treehaul on its PATH
    steps:
      - uses: actions/checkout@v4
      - run: make server # fills ./build
      - run: echo "$PASSWORD" | docker login registry.example.com --username studio --password-stdin
        env:
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
      - run: sh ship.sh build registry.example.com/studio/game "$GITHUB_SHA"
        env:
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
          TREEHAUL_WEBHOOK_SECRET: ${{ secrets.WEBHOOK_SECRET }}
