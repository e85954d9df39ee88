import { objectName } from '../../crd/objects.ts';
import { retiredVersions } from '../../crd/storage-record.ts';
import type { Crd, KubeObject } from '../../crd/types.ts';
import { convertsByWebhook } from '../../crd/versions.ts';
import type { KubeClient, RequestOptions } from '../../kube/client.ts';
import { KubeError } from '../../kube/errors.ts';
import { objectPath } from '../../kube/paths.ts';
import type { Policy } from '../../policy/policy.ts';
import type { ObjectSource } from '../../review/objects.ts';
import { reviewChange } from '../../review/review-change.ts';
import type { Verdict } from '../../review/verdict.ts';
import type { ConversionTrial } from '../../rules/messages/migration.ts';
import { lostPaths } from '../../rules/rewrite.ts';
import type { Finding } from '../../rules/types.ts';
import { versionLossy } from '../../rules/version-lossy.ts';

export interface LossCheck {
  client: KubeClient;
  objects: ObjectSource;
  policy: Policy;
  /** Runs a task on the metadata of each object. */
  eachObject: (task: (object: KubeObject) => Promise<void>) => Promise<void>;
}

/** A request whose answer should hold all that a plain read of the object through the same version does. */
interface Trial {
  version: string;
  request: RequestOptions;
  kind: ConversionTrial;
  /** No object should be stored in the version, so only a loss counts, and not a request that is refused. */
  isPrecaution?: boolean;
}

class TrialRefused extends Error {}

const NAMED_OBJECTS = 5;

/** Whether rewriting the objects would lose data. The policy and a token apply as they do to any denial. */
export async function judgeRewrite(crd: Crd, through: string, check: LossCheck): Promise<Verdict> {
  const extraFindings: Finding[] = [];
  for (const trial of conversionTrials(crd, through))
    extraFindings.push(...(await runTrial(crd, trial, check)));
  return reviewChange({ type: 'rewrite', before: crd, extraFindings }, check);
}

/** No schema says what a webhook keeps, so it is tried on each object. */
function* conversionTrials(crd: Crd, through: string): Generator<Trial> {
  if (!convertsByWebhook(crd)) return;
  // A trim by hand may have left objects in a version that is no longer listed as stored.
  for (const { name: version } of crd.spec.versions.filter(({ served, storage }) => served && !storage)) {
    yield {
      version,
      isPrecaution: !retiredVersions(crd).includes(version),
      // A dry run converts the object to the storage version and back.
      request: { method: 'PATCH', query: { dryRun: 'All' }, body: {} },
      kind: 'dry-run',
    };
  }
  yield {
    version: through,
    // A patch starts from the watch cache, which keeps what the webhook answered before it was last upgraded.
    request: { query: { resourceVersion: 0 } },
    kind: 'cached-read',
  };
}

async function runTrial(crd: Crd, trial: Trial, { client, eachObject }: LossCheck): Promise<Finding[]> {
  const { version, request, kind } = trial;
  const holders = new Map<string, string[]>();
  await eachObject(async (listed) => {
    const path = objectPath(crd, version, listed.metadata);
    const name = objectName(listed);
    const read = (options?: RequestOptions): Promise<KubeObject | undefined> =>
      client.find<KubeObject>(path, options).catch((error: unknown) => {
        if (!(error instanceof KubeError) || error.status === 0) throw error;
        // Such a refusal is about this object alone, while a 429 or a server error would meet the rest too.
        if (trial.isPrecaution && error.status < 500 && error.status !== 429) return undefined;
        throw new TrialRefused(
          `could not try the conversion of ${name} in ${version}: the API server answered ${error.status}`,
        );
      });
    const tried = await read(request);
    const object = tried && (await read());
    // An object that was written in between is in the storage version already.
    if (!object || object.metadata.resourceVersion !== tried.metadata.resourceVersion) return;
    for (const lost of new Set(lostPaths(object, tried))) {
      const names = holders.get(lost) ?? [];
      holders.set(lost, names);
      names.push(name);
    }
  }).catch((error: unknown) => {
    if (!(trial.isPrecaution && error instanceof TrialRefused)) throw error;
  });
  return Array.from(holders, ([path, names]) => ({
    rule: versionLossy,
    version,
    path,
    message: {
      key: 'lost-in-conversion',
      trial: kind,
      affected: names.length,
      objects: names.sort().slice(0, NAMED_OBJECTS),
    },
    advice: { key: 'advise-conversion', trial: kind, version },
  }));
}
