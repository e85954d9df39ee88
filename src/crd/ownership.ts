import type { Crd } from './types.ts';

export const RESOURCE_POLICY = 'helm.sh/resource-policy';

export interface ChartLabel {
  name: string;
  version: string;
}

/** Charts put the same keys in labels or in annotations. A value that YAML made a number is still read. */
export function marker({ metadata }: Pick<Crd, 'metadata'>, key: string): string | undefined {
  const value: unknown = metadata.labels?.[key] ?? metadata.annotations?.[key];
  return typeof value === 'string' || typeof value === 'number' ? String(value) : undefined;
}

/** The Helm release that owns the CRD, as `namespace/name`. */
export function owningRelease(crd: Pick<Crd, 'metadata'>): string | undefined {
  const name = marker(crd, 'meta.helm.sh/release-name');
  return name && `${marker(crd, 'meta.helm.sh/release-namespace') ?? ''}/${name}`;
}

/** Splits `helm.sh/chart`. Names hold dashes and digits too (`frr-k8s-0.0.25`), as do pre-releases. */
export function owningChart(crd: Crd): ChartLabel | undefined {
  const label = marker(crd, 'helm.sh/chart') ?? marker(crd, 'chart') ?? '';
  const [, name, version] =
    /^(.+?)-(v?\d+\.\d+\.\d+(?:[-+_].*)?)$/.exec(label) ??
    /^(.+?)-(v?\d+\.\d+(?:[-+_].*)?)$/.exec(label) ??
    [];
  return name && version ? { name, version } : undefined;
}
