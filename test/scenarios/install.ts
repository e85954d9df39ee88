import { join } from 'node:path';
import { eventually, objectOf, PROJECT_ROOT, succeed, testCrd, type Cluster } from '../harness/index.ts';
import { assertStopped } from './stage.ts';

export const NAMESPACE = 'crd-guard';

/** Installs the product's chart with an image that the nodes already have. */
export async function installGuardChart(cluster: Cluster, image: { repository: string; tag: string }) {
  await succeed(
    cluster.helm(4, [
      'install',
      'crd-guard',
      join(PROJECT_ROOT, 'charts', 'crd-guard'),
      `--namespace=${NAMESPACE}`,
      '--create-namespace',
      `--set-string=image.repository=${image.repository},image.tag=${image.tag},image.pullPolicy=Never`,
    ]),
  );
}

/** Waits until a dry run of a lossy change is denied by a rule, and not by a webhook that is down. */
export async function waitUntilGuarded({ kubectl }: Cluster) {
  const crd = testCrd();
  const narrowed = testCrd({ group: crd.spec.group, spec: objectOf({ size: 'integer' }) });
  await succeed(kubectl(['apply', '-f', '-'], { input: JSON.stringify(crd) }));
  const dryRun = () => kubectl(['apply', '--dry-run=server', '-f', '-'], { input: JSON.stringify(narrowed) });
  await eventually(async () => assertStopped(await dryRun(), 'field-removed'), {
    timeoutMs: 120_000,
    intervalMs: 500,
  });
}
