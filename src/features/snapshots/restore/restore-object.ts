// Brings back one object. Each step looks at what is there first, so a rerun takes up where an interruption left off.
import { objectName } from '../../../crd/objects.ts';
import type { KubeObject, OwnerReference } from '../../../crd/types.ts';
import { findVersion } from '../../../crd/versions.ts';
import { hasStatus, KubeError } from '../../../kube/errors.ts';
import { collectionPath, objectPath } from '../../../kube/paths.ts';
import { describeRefusal } from '../../../kube/refusal.ts';
import { isObject, type JsonObject, sameJson } from '../../../util/json.ts';
import { fitted, hasContent, isHalfCreated, lacksStatus } from './copies.ts';
import {
  type Entry,
  handBack,
  hasReceipt,
  isUnfinished,
  RESTORER,
  unlinkedFrom,
  withoutReceipts,
  withReceipts,
} from './field-managers.ts';
import type { RestoreJob } from './job.ts';
import { type Merge, mergeLost } from './merge.ts';
import { applyMoves } from './moves.ts';
import type { Links } from './owners.ts';
import {
  authorsOf,
  contentOf,
  formerManagers,
  hasSavedLabels,
  newMetadata,
  ownersIn,
} from './saved-object.ts';
import type { ObjectResult, Outcome } from './types.ts';
import type { VersionView } from './views.ts';
import { CannotRestore, joinOwners, relink, repeating, setManagers, setOwners } from './requests.ts';

const SERVER_ERROR_ATTEMPTS = 4;

export class ObjectRestore {
  /** Set when an owner in the snapshots was not back in time, so that another `run` can link it. */
  isWaiting = false;
  private outcome: Outcome = 'unchanged';
  private readonly paths = new Set<string>();
  private notes: string[] = [];
  private failures: string[] = [];
  private readonly homeless = new Set<string>();
  /** Who owned the fields before this restore first wrote to the object. */
  private managersBefore: Entry[] | undefined;
  private isStatusDue = false;
  private readonly content: JsonObject;
  private readonly path: string;

  constructor(
    private readonly job: RestoreJob,
    private readonly view: VersionView,
    private readonly saved: KubeObject,
  ) {
    this.content = job.moves ? applyMoves(contentOf(saved), job.moves) : contentOf(saved);
    this.path = objectPath(job.crd, view.version, saved.metadata);
  }

  async run(): Promise<ObjectResult> {
    const { job } = this;
    let hasLooked = false;
    let attempts = 0;
    const attempt = async (): Promise<void> => {
      [this.notes, this.failures, this.isWaiting] = [[], [], false];
      hasLooked = attempts++ > 0 || !job.expectsMissing || job.dryRun;
      const live = hasLooked ? await job.find(this.view, this.saved) : undefined;
      job.expectsMissing = !live && job.recreates;
      await (live ? this.update(live) : this.create());
    };
    const isPassing = ({ status, message }: KubeError): boolean =>
      !hasLooked ||
      ((status === 0 || status >= 500) && attempts < SERVER_ERROR_ATTEMPTS) ||
      status === 409 ||
      (Date.now() < job.lagsUntil && message.includes('strict decoding error'));
    try {
      // Before any look: an object in a namespace that is being deleted is still there, but not for long.
      if (job.recreates) await job.namespaces.ensure(this.saved.metadata.namespace);
      await repeating(attempt, isPassing);
    } catch (error) {
      if (error instanceof CannotRestore) this.failures.push(error.message);
      else if (error instanceof KubeError && !hasStatus(error, 0, 401))
        this.failures.push(describeRefusal(error));
      else throw error;
    }
    if (this.homeless.size > 0)
      this.failures.push(`the CRD has no place for ${[...this.homeless].join(', ')}`);
    const outcome = this.failures.length > 0 ? 'failed' : this.outcome;
    return {
      name: objectName(this.saved),
      outcome,
      paths: [...this.paths],
      notes: [...this.failures, ...this.notes],
    };
  }

  private async create(): Promise<void> {
    const { job, view, saved } = this;
    if (!job.recreates) {
      job.owners.settle(saved.metadata, null);
      return this.skip('deleted since the snapshot');
    }
    const links = await job.owners.link(saved.metadata);
    const homeless = new Set<string>();
    const content = fitted(this.content, view, homeless);
    const body = {
      ...this.typeFields(),
      ...content,
      metadata: newMetadata(saved.metadata, links.references),
    };
    const isLinked = links.awaited.length + links.dropped.length === 0;
    const manager = isLinked ? authorsOf(saved.metadata).object : RESTORER;
    const collection = collectionPath(job.crd, view.version, saved.metadata.namespace);
    const live = job.dryRun ? undefined : await this.write('POST', collection, body, manager);
    this.outcome = 'created';
    for (const path of homeless) this.homeless.add(path);
    job.owners.settle(saved.metadata, (live ?? saved).metadata.uid ?? null);
    if (!live) return void this.notes.push(...links.notes);
    this.isStatusDue = true;
    await this.completeCopy(live, links);
  }

  private async update(live: KubeObject): Promise<void> {
    const { job, saved } = this;
    if (live.metadata.deletionTimestamp && job.recreates)
      throw new CannotRestore(
        'it is still being deleted; run restore again once its finalizers have let it go',
      );
    const isCopy = live.metadata.uid !== saved.metadata.uid;
    job.owners.settle(saved.metadata, live.metadata.uid ?? null);
    if (
      isCopy &&
      job.recreates &&
      (this.outcome === 'created' || isHalfCreated(this.content, live, this.view))
    ) {
      this.outcome = 'created';
      this.isStatusDue ||= lacksStatus(live, this.view);
      const links = await job.owners.link(saved.metadata);
      return job.dryRun ? undefined : this.completeCopy(live, links);
    }
    if (isCopy && job.recreates) live = await this.linkReturnedOwners(live);
    if (!isCopy || job.acceptsCopies) live = await this.mergeValues(live);
    const isAsSaved =
      isCopy && hasContent(live, this.content, this.view) && hasSavedLabels(saved.metadata, live.metadata);
    if (isCopy && this.outcome === 'unchanged' && !isAsSaved && this.notes.length === 0)
      this.skip('an object of this name was made since, and is left as it is');
  }

  /** The steps that a create cannot do: the status, owners that came later, and the field managers. */
  private async completeCopy(live: KubeObject, links: Links): Promise<void> {
    const { client } = this.job;
    const { status } =
      this.isStatusDue && this.view.hasStatusSubresource
        ? fitted(this.content, this.view, new Set())
        : ({} as JsonObject);
    if (status !== undefined) {
      // A controller can be quicker, and what it says now stands.
      const isReported = !lacksStatus(live, this.view) && isObject(status) && isObject(live['status']);
      const body = {
        ...live,
        // The API server would only decode them to ignore them, and they are often half of an object.
        metadata: { ...live.metadata, managedFields: undefined },
        status: isReported ? { ...status, ...(live['status'] as JsonObject) } : status,
      };
      live = await this.write('PUT', `${this.path}/status`, body, authorsOf(this.saved.metadata).status);
    }
    this.isStatusDue = false;
    this.notes.push(...links.notes);
    if (!isUnfinished(live.metadata)) return;
    live = await setOwners(client, this.path, live, joinOwners(links.references, ownersIn(live.metadata)));
    this.isWaiting = links.awaited.length > 0;
    for (const { kind, name } of links.awaited)
      this.failures.push(`its owner ${kind} ${name} is not back; run restore again to link them`);
    if (this.isWaiting) return;
    await this.handOver(live, links);
  }

  /** Each reply names one snapshot, so an object is easily restored before its owner is. */
  private async linkReturnedOwners(live: KubeObject): Promise<KubeObject> {
    const { job, saved } = this;
    const ownerReferences = ownersIn(saved.metadata).filter(({ uid }) =>
      hasReceipt(live.metadata, unlinkedFrom(uid)),
    );
    const links = await job.owners.link({ ...saved.metadata, ownerReferences });
    if (links.references.length === 0) return live;
    this.outcome = 'merged';
    this.paths.add('.metadata.ownerReferences');
    if (job.dryRun) return live;
    const owners = joinOwners(links.references, ownersIn(live.metadata));
    return this.handOver(await setOwners(job.client, this.path, live, owners), links);
  }

  /** Gives a copy's fields to their saved managers, and notes which owners it still lacks. */
  private handOver(live: KubeObject, { newUids, dropped }: Links): Promise<KubeObject> {
    const handed = handBack(live.metadata.managedFields ?? [], this.savedManagers(newUids));
    const entries = withoutReceipts(handed, [...newUids.keys()].map(unlinkedFrom));
    const managers = withReceipts(entries, dropped.map(unlinkedFrom), this.typeFields().apiVersion);
    return setManagers(this.job.client, this.path, live, managers);
  }

  private async mergeValues(live: KubeObject): Promise<KubeObject> {
    const { job, view, saved } = this;
    const entries = live.metadata.managedFields ?? [];
    this.managersBefore ??= isUnfinished(live.metadata) ? this.savedManagers(new Map()) : entries;
    const isRepeat = hasReceipt(live.metadata, job.receipt);
    const places = isRepeat ? view.newlyLost : view.places;
    const mergeInto = (object: KubeObject): Merge =>
      mergeLost(
        { content: this.content, metadata: saved.metadata },
        { content: contentOf(object), metadata: object.metadata },
        { ...view, places, isMove: job.moves !== undefined },
      );
    const merge = mergeInto(live);
    const relinked = job.recreates
      ? job.owners.relinked(saved.metadata, live.metadata)
      : new Map<string, OwnerReference>();
    const wasHidden = merge.intact.size > 0 && view.newlyLost.length > 0;
    if (merge.restored.size > 0 || wasHidden || relinked.size > 0) this.outcome = 'merged';
    for (const path of merge.homeless) this.homeless.add(path);
    const list = (paths: Set<string>): string => [...paths].join(', ');
    if (merge.edited.size > 0) this.notes.push(`kept a later edit of ${list(merge.edited)}`);
    if (view.isLossUnknown && !isRepeat && merge.unexplained.size > 0)
      this.notes.push(`lacks ${list(merge.unexplained)}, perhaps on purpose; if not, use --move PATH=PATH`);
    if (merge.unmatched.size > 0)
      this.failures.push(`${list(merge.unmatched)} was edited, and its items can no longer be told apart`);

    if (!job.dryRun && merge.restored.size > 0) live = await this.writeContent(live, merge.content);
    for (const path of merge.restored) this.paths.add(path);
    if (job.dryRun) return live;
    const dropped = merge.restored.size > 0 ? mergeInto(live).restored : new Set<string>();
    if (dropped.size > 0) this.failures.push(`the cluster did not keep ${list(dropped)}`);
    live = await relink(job.client, this.path, live, relinked);

    const isConcerned = this.paths.size + merge.intact.size + merge.edited.size > 0;
    const isSettled = isConcerned && this.failures.length + this.homeless.size === 0;
    const handed = handBack(live.metadata.managedFields ?? [], this.managersBefore);
    const receipts = [...(isSettled ? [job.receipt] : []), ...[...relinked.values()].map(({ uid }) => uid)];
    const managers = withReceipts(handed, receipts, this.typeFields().apiVersion);
    return setManagers(job.client, this.path, live, managers).catch((error) => {
      // With every value in place, a receipt that cannot be written is no failure.
      if (isUnfinished(live.metadata) || hasStatus(error, 0, 409)) throw error;
      return live;
    });
  }

  private async writeContent(live: KubeObject, content: JsonObject): Promise<KubeObject> {
    const status = this.view.hasStatusSubresource ? { status: live['status'] } : {};
    if (!sameJson({ ...content, ...status }, { ...contentOf(live), ...status }))
      live = await this.write('PUT', this.path, { ...live, ...content }, RESTORER);
    if (this.view.hasStatusSubresource && !sameJson(content['status'], status.status))
      live = await this.write('PUT', `${this.path}/status`, { ...live, status: content['status'] }, RESTORER);
    return live;
  }

  private write(
    method: 'POST' | 'PUT',
    path: string,
    body: object,
    fieldManager: string,
  ): Promise<KubeObject> {
    // Otherwise a value that the schema prunes would be reported as restored.
    const query = { fieldManager, fieldValidation: 'Strict' };
    return this.job.client.request(path, { method, query, body, exact: true });
  }

  private savedManagers(newUids: ReadonlyMap<string, string>): Entry[] {
    // An entry in a version that the CRD lacks would break server-side apply.
    return formerManagers(this.saved.metadata, newUids, (apiVersion) =>
      findVersion(this.job.crd, apiVersion.replace(/^.*\//, '')) ? apiVersion : this.typeFields().apiVersion,
    );
  }

  private typeFields(): { apiVersion: string; kind: string } {
    const { group, names } = this.job.crd.spec;
    return { apiVersion: `${group}/${this.view.version}`, kind: names.kind };
  }

  private skip(why: string): void {
    this.outcome = 'skipped';
    this.notes.push(why);
  }
}
