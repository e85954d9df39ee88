// No schema says what a conversion webhook keeps, so it is tried on each object.
import { objectName } from '../../crd/objects.ts';
import { possiblyStoredVersions } from '../../crd/storage-record.ts';
import type { Crd, KubeObject } from '../../crd/types.ts';
import { convertsByWebhook, findVersion } from '../../crd/versions.ts';
import type { KubeClient, RequestOptions } from '../../kube/client.ts';
import { KubeError } from '../../kube/errors.ts';
import { objectPath } from '../../kube/paths.ts';
import { describeRefusal } from '../../kube/refusal.ts';
import type { ConversionTrial } from '../../rules/messages/migration.ts';
import { lostPaths } from '../../rules/rewrite.ts';
import type { Finding } from '../../rules/types.ts';
import { versionLossy } from '../../rules/version-lossy.ts';
import { assertMayPatch } from './rewrite.ts';

export interface TrialTools {
  client: KubeClient;
  /** Runs a task on the metadata of each object. */
  eachObject: (task: (object: KubeObject) => Promise<void>) => Promise<void>;
}

/** Requests whose answer should hold all that a plain read of the object through the same version does. */
const REQUESTS: Record<ConversionTrial, RequestOptions> = {
  // It converts the object to the storage version and back.
  'dry-run': { method: 'PATCH', query: { dryRun: 'All' }, body: {} },
  // A patch starts from the watch cache, which keeps what the webhook answered before it was last upgraded.
  'cached-read': { query: { resourceVersion: 0 } },
};

const NAMED_OBJECTS = 5;
/** A webhook that does not answer would make each of the other objects wait as long. */
const MAX_SERVER_ERRORS = 100;

/** What the webhook would lose, and where that cannot be told. */
export async function tryConversions(crd: Crd, through: string, tools: TrialTools): Promise<Finding[]> {
  const sources = convertsByWebhook(crd) ? possiblyStoredVersions(crd) : [];
  const findings: Finding[] = [];
  for (const version of sources) {
    if (findVersion(crd, version)?.served) findings.push(...(await runTrial(crd, version, 'dry-run', tools)));
    else {
      const advice = { key: 'advise-serve-to-check', version } as const;
      findings.push({ rule: versionLossy, version, message: { key: 'conversion-unserved' }, advice });
    }
  }
  if (sources.length > 0) findings.push(...(await runTrial(crd, through, 'cached-read', tools)));
  return findings;
}

/** Counts the objects under each key, and keeps the first few names in an order that no race changes. */
class Holders extends Map<string, { affected: number; objects: string[] }> {
  add(key: string, name: string): void {
    const { affected = 0, objects = [] } = this.get(key) ?? {};
    this.set(key, { affected: affected + 1, objects: [...objects, name].sort().slice(0, NAMED_OBJECTS) });
  }
}

async function runTrial(
  crd: Crd,
  version: string,
  trial: ConversionTrial,
  { client, eachObject }: TrialTools,
): Promise<Finding[]> {
  const [byPath, byRefusal] = [new Holders(), new Holders()];
  let serverErrors = 0;
  await eachObject(async (listed) => {
    if (serverErrors >= MAX_SERVER_ERRORS) return;
    const path = objectPath(crd, version, listed.metadata);
    try {
      const tried = await client.request<KubeObject>(path, { ...REQUESTS[trial], exact: true });
      const object = await client.find<KubeObject>(path, { exact: true });
      // An object that was written in between is in the storage version already.
      if (!object || object.metadata.resourceVersion !== tried.metadata.resourceVersion) return;
      for (const lost of new Set(lostPaths(object, tried))) byPath.add(lost, objectName(listed));
    } catch (error) {
      if (!(error instanceof KubeError) || error.status === 0) throw error;
      assertMayPatch(crd, error);
      // A 404 may also be about the namespace, so only a read shows that the object is gone.
      if (error.status === 404 && !(await client.find(path))) return;
      byRefusal.add(describeRefusal(error), objectName(listed));
      if (error.status >= 500) serverErrors++;
    }
  });
  const place = { rule: versionLossy, version };
  return [
    ...Array.from(byPath, ([path, holders]): Finding => ({
      ...place,
      path,
      message: { key: 'lost-in-conversion', trial, ...holders },
      advice: { key: 'advise-conversion', trial, version },
    })),
    ...Array.from(byRefusal, ([reason, { objects }]): Finding => ({
      ...place,
      message: { key: 'conversion-untried', reason, objects },
      advice: { key: 'advise-allow-trial', version },
    })),
  ];
}
