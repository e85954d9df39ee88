import { randomUUID } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { yaml } from './charts.ts';

export interface ReleaseOptions {
  name: string;
  revision?: number;
  status?: string;
  version?: string;
  /** Documents, or their text. */
  manifest?: object[] | string;
  config?: object;
}

export const encodeRelease = (json: string | Buffer) =>
  Buffer.from(gzipSync(json).toString('base64')).toString('base64');

/** The AdmissionReview of the write of a release's Secret in `default`. `overrides` go into its request. */
export function releaseReview(options: ReleaseOptions, overrides: object = {}): any {
  const { name, revision = 1, version = '1.0.0', manifest = '', config } = options;
  const { status = revision === 1 ? 'pending-install' : 'pending-upgrade' } = options;
  const release = {
    name,
    namespace: 'default',
    version: revision,
    info: { status },
    chart: { metadata: { name: 'shop', version } },
    manifest: typeof manifest === 'string' ? manifest : yaml(manifest),
    config,
  };
  const labels = { owner: 'helm', name, status, version: String(revision) };
  return {
    apiVersion: 'admission.k8s.io/v1',
    kind: 'AdmissionReview',
    request: {
      uid: randomUUID(),
      resource: { group: '', version: 'v1', resource: 'secrets' },
      namespace: 'default',
      operation: status.startsWith('pending') ? 'CREATE' : 'UPDATE',
      userInfo: { username: 'admin' },
      object: {
        metadata: { name: `sh.helm.release.v1.${name}.v${revision}`, labels },
        type: 'helm.sh/release.v1',
        data: { release: encodeRelease(JSON.stringify(release)) },
      },
      ...overrides,
    },
  };
}
