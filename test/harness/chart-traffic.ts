import { setTimeout as sleep } from 'node:timers/promises';
import type { ControlPlane } from './control-plane.ts';
import { createObject, installCrd } from './crds.ts';
import { eventually } from './eventually.ts';
import { crdPath, objectOf, testCrd } from './fixtures.ts';

export const withPatch = (type: 'json' | 'strategic-merge') => ({
  contentType: `application/${type}-patch+json`,
});

/** The next release of a default `testCrd`, which loses `.spec.color`. */
export const harmfulRelease = (crd: any) =>
  testCrd({ group: crd.spec.group, spec: objectOf({ size: 'integer' }) });

export const tryUpdate = (plane: ControlPlane, crd: any, { spec }: any) =>
  plane.api('PATCH', `${crdPath(crd)}?dryRun=All`, { spec });

/** Waits until the API server reaches the guard, and the guard can list the objects of a default `testCrd`. */
export function waitUntilEnforcing(plane: ControlPlane, crd: any) {
  return eventually(async () => {
    const { body } = await tryUpdate(plane, crd, harmfulRelease(crd));
    if (!/field-removed.*\d+ object/.test(body.message) || body.message.includes('could not look'))
      throw new Error(`not enforcing: ${body.message}`);
  });
}

/**
 * Sends reviews through the API server until stopped. Each adds a required field that every object of `crd`
 * has, so it passes with a warning only if the fail-closed webhook is reached and the guard can list objects.
 */
export function sendReviews(plane: ControlPlane, crd: any, { lanes = 2, intervalMs = 30 } = {}) {
  const spec = { ...objectOf({ size: 'integer', color: 'string' }), required: ['size'] };
  const next = testCrd({ group: crd.spec.group, spec });
  const traffic = { count: 0, failures: [] as string[], stop };
  let isStopped = false;
  const running = Array.from({ length: lanes }, async () => {
    while (!isStopped) {
      const interval = sleep(intervalMs);
      const { status, body, warnings } = await tryUpdate(plane, crd, next);
      traffic.count++;
      if (status !== 200) traffic.failures.push(body.message);
      else if (!/required-added.*\d+ object/.test(warnings.join()))
        traffic.failures.push(`warned "${warnings.join()}"`);
      await interval;
    }
  });
  async function stop() {
    isStopped = true;
    await Promise.all(running);
    return traffic.failures;
  }
  return traffic;
}

/** Installs a default `testCrd` with one object, `default/private-name`, and waits until the guard protects it. */
export async function installUsedCrd(plane: ControlPlane) {
  const crd = await installCrd(plane, testCrd());
  await createObject(plane, crd, 'private-name', { size: 1, color: 'red' });
  await waitUntilEnforcing(plane, crd);
  return crd;
}
