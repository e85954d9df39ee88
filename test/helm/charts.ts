// Charts are written for each test, so that every test has API groups of its own and all can run at once.
import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { dump } from 'js-yaml';
import { freePort, objectOf, testCrd, uniqueGroup } from '../harness/index.ts';

export interface ChartOptions {
  name?: string;
  version: string;
  /** By path in the chart. An object, or a list of them, is written as YAML. */
  files?: Record<string, string | object>;
  dependencies?: object[];
}

export const yaml = (documents: object) =>
  [documents]
    .flat()
    .map((document) => dump(document, { noRefs: true }))
    .join('---\n');

/** Shows which version of the chart Helm has applied, apart from its CRDs. */
const MARKER = `apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-{{ .Chart.Name }}
data:
  version: {{ .Chart.Version | quote }}
`;

export function writeFiles(parent: string, files: Record<string, string | object>): string {
  const folder = mkdtempSync(join(parent, 'files-'));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), typeof content === 'string' ? content : yaml(content));
  }
  return folder;
}

export function writeChart(parent: string, { name = 'shop', files, ...metadata }: ChartOptions): string {
  return writeFiles(parent, {
    'Chart.yaml': { apiVersion: 'v2', name, ...metadata },
    'templates/marker.yaml': MARKER,
    ...files,
  });
}

/** Two releases of one CRD, with no version label. Only the newer has `.spec.color`. */
export function crdReleases(kind = 'Widget', group = uniqueGroup()) {
  return {
    older: testCrd({ group, kind, spec: objectOf({ size: 'integer' }) }),
    newer: testCrd({ group, kind, spec: objectOf({ size: 'integer', color: 'string' }) }),
  };
}

/** Helm sends it after the CRDs, and the API server refuses it. */
export const FAILS = {
  'templates/service.yaml': { apiVersion: 'v1', kind: 'Service', metadata: { name: 'no-ports' }, spec: {} },
};

export const kept = (crd: any) => ({
  ...crd,
  metadata: { ...crd.metadata, annotations: { 'helm.sh/resource-policy': 'keep' } },
});

export const onlyIf = (condition: string, crd: object) => `{{- if ${condition} }}\n${yaml(crd)}{{- end }}\n`;

/** With one version, a CRD never calls its conversion webhook. */
export const webhookConversion = async (clientConfig: object = {}) => ({
  strategy: 'Webhook',
  webhook: {
    conversionReviewVersions: ['v1'],
    clientConfig: { url: `https://127.0.0.1:${await freePort()}/convert`, ...clientConfig },
  },
});
