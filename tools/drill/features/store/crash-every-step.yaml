proves: Deletions, scaling and restores end the same, at whichever step a crash or a power cut strikes
actors:
  - {name: server, start: false}
steps:
  - everyMoment:
      story: deletion
      says: deletions finish after a crash before or after any step
  - everyMoment:
      story: deletion
      mishap: restore
      says: deletions finish after a restore of a backup taken at any step
  - everyMoment:
      story: scaling
      says: a set grows, drains and prunes with no key lost, after a crash before or after any step
  - everyMoment:
      story: restore
      says: a power cut at any point of a restore leaves one whole store
