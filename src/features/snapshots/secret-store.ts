import type { KubeClient } from '../../kube/client.ts';
import { listPages } from '../../kube/list.ts';
import { corePath } from '../../kube/paths.ts';
import { waitUntil } from '../../util/retry.ts';
import { plain } from '../../util/text.ts';
import { recordOf } from './storage/ledger.ts';
import { SecretWriter } from './storage/secret-writer.ts';
import { fromSecret, ID_LABEL, type Secret } from './storage/secrets.ts';
import { StoredSnapshot } from './storage/stored-snapshot.ts';
import {
  type Batches,
  type Definitions,
  type Origin,
  type Snapshot,
  SnapshotError,
  type SnapshotInfo,
  type SnapshotTarget,
} from './types.ts';

/** Each may hold 1 MiB. */
const SECRETS_PER_PAGE = 16;
const RACE_MS = 60_000;
const RACE_WAIT_MS = 5000;
const VALID_ID = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;

/** The snapshots in a namespace's Secrets, for a user who may read them. */
export class SecretStore implements SnapshotTarget {
  private readonly writer: SecretWriter;

  constructor(
    private readonly client: KubeClient,
    private readonly namespace: string,
  ) {
    this.writer = new SecretWriter(client, namespace);
  }

  /** Newest first. Every checksum is verified. */
  async list(): Promise<SnapshotInfo[]> {
    const infos: SnapshotInfo[] = [];
    for (const snapshot of (await this.scan(ID_LABEL)).values()) infos.push(await snapshot.info());
    return infos.sort((a, b) => b.time.localeCompare(a.time));
  }

  async open(id: string): Promise<Snapshot> {
    // Just after a change, the writes that raced it are still on their way.
    const isSettled = async (): Promise<boolean> => {
      const ledger = await this.writer.ledger.read().catch(() => undefined);
      return Date.now() - ((ledger && recordOf(ledger, id)?.racingSince) ?? 0) > RACE_MS;
    };
    await waitUntil(isSettled, { everyMs: 100, forMs: RACE_WAIT_MS });
    const snapshot = (await this.scan(this.selectorOf(id))).get(id);
    if (!snapshot) throw this.notFound(id);
    return snapshot.open();
  }

  async write(
    origin: Origin,
    definitions: Definitions,
    objects: Batches,
    signal?: AbortSignal,
  ): Promise<SnapshotInfo> {
    const written = await this.writer.write({ origin, definitions, objects }, { signal });
    return { ...origin, objects: written.objects, complete: true, bytes: written.bytes };
  }

  async delete(id: string): Promise<void> {
    const options = { labelSelector: this.selectorOf(id), metadataOnly: true };
    let isFound = false;
    for await (const { items } of listPages(this.client, this.pathOf(), options)) {
      for (const { metadata } of items)
        await this.client.find(this.pathOf(metadata.name), { method: 'DELETE' });
      isFound ||= items.length > 0;
    }
    if (recordOf(await this.writer.ledger.read(), id)) {
      await this.writer.ledger.update((state) => {
        state.snapshots = state.snapshots.filter(({ origin }) => origin.id !== id);
      });
    } else if (!isFound) throw this.notFound(id);
  }

  private async scan(labelSelector: string): Promise<Map<string, StoredSnapshot>> {
    // Read first, so that it names no segment newer than the list. Snapshots can be read without it.
    const ledger = await this.writer.ledger.read().catch(() => undefined);
    const found = new Map<string, StoredSnapshot>();
    const options = { labelSelector, maxPageSize: SECRETS_PER_PAGE };
    for await (const { items } of listPages<Secret>(this.client, this.pathOf(), options)) {
      for (const secret of items) {
        const id = secret.metadata.labels?.[ID_LABEL] ?? '';
        const snapshot = found.get(id) ?? new StoredSnapshot(id);
        found.set(id, snapshot);
        snapshot.add(fromSecret(secret), this.loader(secret.metadata.name));
      }
    }
    for (const { origin, segments } of ledger?.snapshots ?? []) {
      for (const [name, { writingAt }] of Object.entries(segments)) {
        if (writingAt === undefined) found.get(origin.id)?.expect(name);
      }
    }
    return found;
  }

  private loader(name: string): Parameters<StoredSnapshot['add']>[1] {
    return async () => {
      const secret = await this.client.find<Secret>(this.pathOf(name));
      return secret && fromSecret(secret);
    };
  }

  private pathOf(name?: string): string {
    return corePath(this.namespace, 'secrets', name);
  }

  private selectorOf(id: string): string {
    if (!VALID_ID.test(id)) throw this.notFound(id);
    return `${ID_LABEL}=${id}`;
  }

  private notFound(id: string): SnapshotError {
    return new SnapshotError(`there is no snapshot ${plain(id)} in namespace ${plain(this.namespace)}`);
  }
}
