/** Why a CRD that a chart holds will not reach the cluster. */
export type StaleCause = 'differs' | 'missing' | 'hook' | 'moved';

export type HelmMessage =
  | { key: 'chart-downgrade'; chart: string; from: string; to: string }
  | { key: 'release-downgrade'; chart: string; from: string; to: string }
  | { key: 'product-downgrade'; label: string; from: string; to: string }
  | { key: 'schema-returns' }
  | { key: 'taken-over'; by: 'release' | 'chart'; from: string; to: string }
  | { key: 'stale'; cause: StaleCause }
  | { key: 'if-applied'; isDenied: boolean; finding: { key: string } }
  | { key: 'unprotected'; release: string; isKeptByHand: boolean }
  | { key: 'kept-by-helm'; isTemplate: boolean }
  | { key: 'kept-by-guard' }
  | { key: 'advise-one-chart' }
  | { key: 'advise-apply'; isHook: boolean; applyArguments: string[] }
  | { key: 'advise-keep'; crd: string; all: string[] }
  | { key: 'advise-after-uninstall'; hasLivePolicy: boolean };
