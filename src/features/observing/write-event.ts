import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Tally } from '../../report/tally.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasStatus } from '../../kube/errors.ts';
import { corePath } from '../../kube/paths.ts';

export interface Notice {
  /** A cluster-scoped object. `kubectl describe` finds its Events by the uid. */
  involvedObject: { apiVersion: string; kind: string; name: string; uid?: string };
  reason: string;
  message: string;
  /** Every replica reports the same occurrence, so a repeat is not counted. */
  isUnique?: boolean;
}

/** The API server accepts Events about cluster-scoped objects only here. */
const NAMESPACE = 'default';
const COMPONENT = 'crd-guard';
const MAX_CONFLICTS = 20;

/** The same on every replica and after a restart, which is what makes repeats one Event. */
export function eventName(objectName: string, identity: string): string {
  const stem = objectName.slice(0, 200).replace(/[.-]+$/, '');
  return `${stem}.${createHash('sha256').update(identity).digest('hex').slice(0, 16)}`;
}

/** Creates the Event, or adds to its count. */
export async function writeEvent(
  client: KubeClient,
  name: string,
  { value: { isUnique, ...notice }, count, first, last }: Tally<Notice>,
): Promise<void> {
  const path = corePath(NAMESPACE, 'events', name);
  const lastTimestamp = new Date(last).toISOString();
  for (let attempt = 1; ; attempt++) {
    const current = await client.find<{ count?: number }>(path);
    if (current && isUnique) return;
    try {
      if (current) {
        const total = (current.count ?? 1) + count;
        const body = { ...current, message: notice.message, count: total, lastTimestamp };
        await client.request(path, { method: 'PUT', body });
      } else {
        const body = {
          ...notice,
          metadata: { name },
          type: 'Warning',
          source: { component: COMPONENT },
          reportingComponent: COMPONENT,
          count: isUnique ? 1 : count,
          firstTimestamp: new Date(first).toISOString(),
          lastTimestamp,
        };
        await client.request(corePath(NAMESPACE, 'events'), { method: 'POST', body });
      }
      return;
    } catch (error) {
      if (!hasStatus(error, 409) || attempt === MAX_CONFLICTS) throw error;
      await sleep(Math.random() * 20 * attempt);
    }
  }
}
