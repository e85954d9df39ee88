import { createHash } from 'node:crypto';
import type { Announcement } from '../../admission/announcement.ts';
import type { KubeClient } from '../../kube/client.ts';
import { retryOnConflict } from '../../kube/conflicts.ts';
import { hasStatus } from '../../kube/errors.ts';
import { corePath } from '../../kube/paths.ts';
import { Batch, type Repeated } from '../../util/batch.ts';
import { concurrently } from '../../util/concurrently.ts';

export interface EventContent extends Pick<Announcement, 'involvedObject' | 'reason' | 'message'> {
  /** Every replica reports the same occurrence, so a repeat is not counted. */
  isUnique?: boolean;
  type?: 'Normal' | 'Warning';
}

/** The API server accepts Events about cluster-scoped objects only here. */
const NAMESPACE = 'default';
const COMPONENT = 'crd-guard';
const GAP_MS = 500;
const WRITERS = 4;
const MAX_WAITING = 2000;

/** The same on every replica and after a restart, which is what makes repeats one Event. */
export function eventName(objectName: string, identity: string): string {
  const stem = objectName.slice(0, 200).replace(/[.-]+$/, '');
  return `${stem}.${createHash('sha256').update(identity).digest('hex').slice(0, 16)}`;
}

/** Writes Events in the background. Its keys are their names. */
export function eventWriter(client: KubeClient, onError: (error: unknown) => void): Batch<EventContent> {
  return new Batch<EventContent>({
    gapMs: GAP_MS,
    capacity: MAX_WAITING,
    onError,
    write: (events) =>
      concurrently(events, WRITERS, async ([name, event]) => {
        await writeEvent(client, name, event).catch((error: unknown) => {
          // An Event that is refused would be refused again.
          if (!hasStatus(error, 400, 403, 404, 422)) throw error;
          onError(error);
        });
        events.delete(name);
      }),
  });
}

/** Creates the Event, or adds to its count. */
function writeEvent(
  client: KubeClient,
  name: string,
  { value: { isUnique, ...content }, count, first, last }: Repeated<EventContent>,
): Promise<void> {
  const path = corePath(NAMESPACE, 'events', name);
  const lastTimestamp = new Date(last).toISOString();
  return retryOnConflict(async () => {
    const current = await client.find<{ count?: number }>(path);
    if (current && isUnique) return;
    if (current) {
      const total = (current.count ?? 1) + count;
      const body = { ...current, message: content.message, count: total, lastTimestamp };
      await client.request(path, { method: 'PUT', body });
    } else {
      const body = {
        ...content,
        metadata: { name },
        type: content.type ?? 'Warning',
        source: { component: COMPONENT },
        reportingComponent: COMPONENT,
        count: isUnique ? 1 : count,
        firstTimestamp: new Date(first).toISOString(),
        lastTimestamp,
      };
      await client.request(corePath(NAMESPACE, 'events'), { method: 'POST', body });
    }
  });
}
