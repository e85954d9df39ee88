import type { CrdVersion } from '../../crd/types.ts';
import type { CrdUpdate } from '../../crd/update.ts';
import { versionSlot } from '../../crd/versions.ts';
import { defaultOf } from '../../schema/defaults.ts';
import { ROOT } from '../../schema/path.ts';
import { fieldSlot } from '../../schema/slot.ts';
import { sameJson } from '../../util/json.ts';
import type { Probe } from '../types.ts';

export interface Handover {
  /** The version that clients use today, and the one that they will: the same, or a newly served one. */
  from: CrdVersion;
  to: CrdVersion;
  /** Affects the objects that have a status. Missing where the schema has no room for one. */
  hasStatus: Probe | undefined;
}

/** The pairs of versions whose subresources are compared. */
export function* handovers({ before, versions, crossings }: CrdUpdate): Generator<Handover> {
  const handover = (from: CrdVersion, to: CrdVersion): Handover => {
    const slot = fieldSlot(versionSlot(before, from), 'status');
    const hasStatus: Probe | undefined = slot && {
      version: from.name,
      path: { parent: ROOT, step: 'status' },
      harm: 'has-status',
      prepare: () => (status) => !sameJson(status, defaultOf(slot)),
    };
    return { from, to, hasStatus };
  };
  for (const { before: from, after: to } of versions) if (from.served && to.served) yield handover(from, to);
  for (const { source, target } of crossings) {
    const wasServed = versions.some(({ name, before: old }) => name === target.name && old.served);
    if (source.storage && target.served && !wasServed) yield handover(source, target);
  }
}
