import { replayCrd } from '../../cluster/replay-crd.ts';
import { MIGRATE_MANAGER } from '../../crd/storage-record.ts';
import type { Crd } from '../../crd/types.ts';
import { storageVersion } from '../../crd/versions.ts';
import { VOUCHER_ANNOTATION, voucherFor } from '../../crd/voucher.ts';
import type { KubeClient } from '../../kube/client.ts';
import { retryOnConflict } from '../../kube/conflicts.ts';
import { hasStatus } from '../../kube/errors.ts';
import { METADATA_ONLY } from '../../kube/list.ts';
import { crdPath } from '../../kube/paths.ts';

/** The migration must not go on. */
export class MigrationRefused extends Error {}

/** The CRD's spec was edited, so what the pass has shown so far no longer counts. */
export class SpecChanged extends Error {}

const WRITE = { method: 'PATCH', query: { fieldManager: MIGRATE_MANAGER }, accept: METADATA_ONLY } as const;

/** Throws unless the CRD still has the spec that a pass began with. Gives its current resourceVersion. */
export async function assertUnchanged(client: KubeClient, crd: Crd): Promise<string | undefined> {
  const path = crdPath(crd.metadata.name);
  const metadata = (await client.find<Crd>(path, { accept: METADATA_ONLY }))?.metadata;
  if (!metadata || metadata.uid !== crd.metadata.uid)
    throw new MigrationRefused('the CRD was deleted meanwhile');
  if (metadata.generation === crd.metadata.generation) return metadata.resourceVersion;
  const assertSameStorage = (state: Crd): void => {
    if (storageVersion(state)?.name === storageVersion(crd)?.name) return;
    throw new MigrationRefused(
      'the storage version changed meanwhile; run this again once it has stopped changing',
    );
  };
  assertSameStorage(await client.request<Crd>(path));
  for await (const state of replayCrd(client, crd.metadata, metadata.generation ?? 0))
    assertSameStorage(state);
  throw new SpecChanged();
}

/**
 * Vouches for a complete pass and trims `status.storedVersions`. Both writes are conditional on the CRD's
 * resourceVersion, so no switch can come between the check and the trim. Gives the admission warnings.
 */
export async function trim(client: KubeClient, crd: Crd): Promise<string[]> {
  const path = crdPath(crd.metadata.name);
  const status = { storedVersions: [storageVersion(crd)?.name] };
  try {
    return await retryOnConflict(async () => {
      const resourceVersion = await vouch(client, crd, await assertUnchanged(client, crd));
      const body = { metadata: { resourceVersion }, status };
      return (await client.exchange(`${path}/status`, { ...WRITE, body })).warnings;
    });
  } catch (error) {
    if (hasStatus(error, 400, 403, 422) && !error.message.includes('cannot patch resource')) {
      throw new MigrationRefused(`the trim was denied: ${error.message}`);
    }
    throw error;
  } finally {
    await removeVoucher(client, crd);
  }
}

/** A guard doubts the writes that land after the last write of a CRD that was trimmed early. This one follows the pass. */
export async function confirmTrim(client: KubeClient, crd: Crd): Promise<void> {
  await retryOnConflict(async () => vouch(client, crd, await assertUnchanged(client, crd)));
  await removeVoucher(client, crd);
}

/** Gives the resourceVersion to trim at. Without the right to annotate, the trim stands on a guard's own proof. */
async function vouch(
  client: KubeClient,
  crd: Crd,
  resourceVersion: string | undefined,
): Promise<string | undefined> {
  const body = { metadata: { resourceVersion, annotations: { [VOUCHER_ANNOTATION]: voucherFor(crd) } } };
  try {
    return (await client.request<Crd>(crdPath(crd.metadata.name), { ...WRITE, body })).metadata
      .resourceVersion;
  } catch (error) {
    if (hasStatus(error, 403)) return resourceVersion;
    throw error;
  }
}

/** Only for tidiness, since a voucher that stays permits nothing more. */
export async function removeVoucher(client: KubeClient, { metadata }: Crd): Promise<void> {
  const body = { metadata: { annotations: { [VOUCHER_ANNOTATION]: null } } };
  await client.request(crdPath(metadata.name), { ...WRITE, body }).catch(() => {});
}
