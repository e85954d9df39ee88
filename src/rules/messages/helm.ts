/** Why a CRD that a chart holds will not reach the cluster. */
export type StaleCause = 'differs' | 'missing' | 'hook' | 'moved';

export type HelmMessage =
  | { key: 'chart-downgrade'; chart: string; from: string; to: string }
  | { key: 'release-downgrade'; chart: string; from: string; to: string }
  | { key: 'product-downgrade'; label: string; from: string; to: string }
  | { key: 'schema-returns' }
  | { key: 'release-rollback' }
  | { key: 'left-to-hook'; finding: { key: string } }
  | { key: 'service-missing'; service: string; isLeaving: boolean }
  | { key: 'manifest-pruned'; isStale: boolean }
  | { key: 'deleted-with-release'; release: string; revision: number }
  | { key: 'service-uninstalled'; service: string }
  | { key: 'taken-over'; by: 'release' | 'chart'; from: string; to: string }
  | { key: 'stale'; cause: StaleCause }
  | { key: 'if-applied'; isDenied: boolean; finding: { key: string } }
  | { key: 'unprotected'; release: string; isKeptByHand: boolean }
  | { key: 'kept-by-helm'; isTemplate: boolean }
  | { key: 'kept-by-guard' }
  | { key: 'advise-one-chart' }
  | { key: 'advise-apply'; isHook: boolean; applyArguments: string[] }
  | { key: 'advise-keep'; crd: string; all: string[] }
  | { key: 'advise-service' }
  | { key: 'advise-storage-back'; crd: string; version: string; from: number; to: number }
  | { key: 'advise-install-again' }
  | { key: 'advise-after-uninstall'; hasLivePolicy: boolean; needsService: boolean; rollback: string[] };
