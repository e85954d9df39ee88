// Owners come first, and references follow them to their new uids. Memory grows with the owners, not the objects.
import type { KubeObject, ObjectMeta, OwnerReference } from '../../../crd/types.ts';
import type { KubeClient } from '../../../kube/client.ts';
import { hasStatus } from '../../../kube/errors.ts';
import { METADATA_ONLY } from '../../../kube/list.ts';
import { hasReceipt } from './field-managers.ts';
import { ownersIn } from './saved-object.ts';

/** Each level is a pass over the snapshots. Deeper objects, and cycles, share the last and are linked afterwards. */
export const LAST_LEVEL = 8;

interface SavedOwner {
  owners: string[];
  level: number;
  /** Its uid in the cluster once its turn has come, or `null` if it is not coming back. */
  liveUid?: string | null;
}

export interface Links {
  references: OwnerReference[];
  /** From saved uids. */
  newUids: Map<string, string>;
  /** Owners in the snapshots that are not back yet. */
  awaited: OwnerReference[];
  /** The saved uids of the owners that it cannot refer to. */
  dropped: string[];
  notes: string[];
}

interface ApiResource {
  name: string;
  kind: string;
  namespaced: boolean;
}

export class Owners {
  private readonly referenced = new Set<string>();
  private readonly saved = new Map<string, SavedOwner>();
  private readonly answers = new Map<string, Promise<unknown>>();

  constructor(private readonly client: KubeClient) {}

  /** The first step: called with every saved object. */
  noteReferences(metadata: ObjectMeta): void {
    for (const { uid } of ownersIn(metadata)) this.referenced.add(uid);
  }

  /** The second step: finds which of the owners are saved too, and puts them in order. */
  async sort(objects: AsyncIterable<KubeObject>): Promise<void> {
    if (this.referenced.size === 0) return;
    for await (const { metadata } of objects) {
      const { uid = '' } = metadata;
      if (this.referenced.delete(uid))
        this.saved.set(uid, { owners: ownersIn(metadata).map(({ uid }) => uid), level: 0 });
    }
    this.referenced.clear();
    for (let round = 0; round < LAST_LEVEL; round++)
      for (const owner of this.saved.values()) owner.level = this.levelBelow(owner.owners);
  }

  /** An object is restored after all those of a lower level. */
  levelOf(metadata: ObjectMeta): number {
    return this.levelBelow(ownersIn(metadata).map(({ uid }) => uid));
  }

  /** The level after which nothing is left. */
  get deepestLevel(): number {
    let deepest = 0;
    for (const uid of this.saved.keys()) deepest = Math.max(deepest, this.levelBelow([uid]));
    return deepest;
  }

  /** Says what became of a saved object. Its turn may come once for each snapshot that holds it. */
  settle({ uid = '' }: ObjectMeta, liveUid: string | null): void {
    const owner = this.saved.get(uid);
    if (owner) owner.liveUid ??= liveUid;
  }

  /** For an object that outlived its owners: the references to their copies that it has not had yet, by the old uids. */
  relinked(saved: ObjectMeta, live: ObjectMeta): Map<string, OwnerReference> {
    const isDue = (uid: string): boolean =>
      !hasReceipt(live, uid) && !ownersIn(live).some((owner) => owner.uid === uid);
    return new Map(
      (saved.uid === live.uid ? ownersIn(saved) : []).flatMap((reference) => {
        const uid = this.saved.get(reference.uid)?.liveUid;
        return uid && uid !== reference.uid && isDue(uid) ? [[reference.uid, { ...reference, uid }]] : [];
      }),
    );
  }

  /** The references that a new copy can have without the garbage collector deleting it. */
  async link(metadata: ObjectMeta): Promise<Links> {
    const links: Links = { references: [], newUids: new Map(), awaited: [], dropped: [], notes: [] };
    for (const reference of ownersIn(metadata)) {
      const saved = this.saved.get(reference.uid);
      const uid = saved ? saved.liveUid : await this.lookUp(reference, metadata.namespace);
      const owner = `${reference.kind} ${reference.name}`;
      if (uid === undefined) links.awaited.push(reference);
      else if (uid === null || uid === FORBIDDEN) {
        const why = uid === null ? 'is gone' : 'you may not read';
        links.notes.push(
          `dropped the reference to its owner ${owner}, which ${why}; once that changes, a rerun links it`,
        );
        links.dropped.push(reference.uid);
      } else {
        links.references.push({ ...reference, uid });
        links.newUids.set(reference.uid, uid);
        if (!saved && uid !== reference.uid) links.notes.push(`linked to the new ${owner}`);
      }
    }
    return links;
  }

  private levelBelow(uids: string[]): number {
    return Math.min(LAST_LEVEL, Math.max(0, ...uids.map((uid) => (this.saved.get(uid)?.level ?? -1) + 1)));
  }

  private async lookUp({ apiVersion, kind, name }: OwnerReference, namespace = ''): Promise<string | null> {
    const prefix = `${apiVersion.includes('/') ? '/apis' : '/api'}/${apiVersion.split('/').map(encodeURIComponent).join('/')}`;
    try {
      const discovery = await this.once(prefix, () => this.client.find<{ resources: ApiResource[] }>(prefix));
      const resource = discovery?.resources.find((each) => each.kind === kind && !each.name.includes('/'));
      if (!resource || (resource.namespaced && !namespace)) return null;
      const scope = resource.namespaced ? `/namespaces/${encodeURIComponent(namespace)}` : '';
      const path = `${prefix}${scope}/${resource.name}/${encodeURIComponent(name)}`;
      return await this.once(path, async () => {
        const owner = await this.client.find<KubeObject>(path, { accept: METADATA_ONLY });
        return owner && !owner.metadata.deletionTimestamp ? (owner.metadata.uid ?? null) : null;
      });
    } catch (error) {
      if (hasStatus(error, 403)) return FORBIDDEN;
      throw error;
    }
  }

  private once<T>(path: string, ask: () => Promise<T>): Promise<T> {
    if (!this.answers.has(path)) this.answers.set(path, ask());
    return this.answers.get(path) as Promise<T>;
  }
}

const FORBIDDEN = 'forbidden';
