apiVersion: v2
name: backups
version: 1.0.0
description: A CRD in templates/, for the end-to-end scenarios
