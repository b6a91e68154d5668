name: review

on:
  pull_request:
    paths: [action.yml, scripts/review, policies/three-clusters/**]

permissions:
  contents: read

jobs:
  example:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
    - uses: actions/checkout@v4
      with:
        fetch-depth: 0
        persist-credentials: false
    - uses: ./
      with:
        paths: policies/three-clusters
        fail-on: never
