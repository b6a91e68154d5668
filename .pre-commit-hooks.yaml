- id: exportgate
  name: exportgate
  description: Refuses a commit that adds a finding or widens access. It needs exportgate on the PATH.
  language: script
  entry: scripts/review
  pass_filenames: false
  # To delete a guardrail widens, and pre-commit does not count a deleted file as a change.
  always_run: true
