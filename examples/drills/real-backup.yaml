# keelson drill run examples/drills/real-backup.yaml --set backup=/mnt/backups/monday.db
#
# No controller runs, so nothing that the backup declares is started.
proves: The backup serves, and what it holds survives a power cut and a second backup and restore

parameters:
  backup: monday.db
start:
  backup: $(drill.backup)
load: {}

steps:
  - save: {as: processes, value: objects.processes.size()}
  - writes: 200
  - powerLoss: {for: 100ms}
  - backup
  - restore: {storeLost: true}

expect:
  - says: every Process is still declared
    that: objects.processes.size() == saved.processes
