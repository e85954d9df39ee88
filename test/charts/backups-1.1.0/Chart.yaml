apiVersion: v2
name: backups
version: 1.1.0
description: The next release, which adds .spec.retentionDays
