import type { KubeObject } from '../../crd/types.ts';
import { type GateResult, reviewRevision, reviewUninstall } from '../../helm/gate.ts';
import { ReleaseMemory } from '../../helm/release-memory.ts';
import { decodeRelease, releaseId, UnreadableRelease } from '../../helm/release.ts';
import { type Operation, RELEASES_FORMAT, withStatus } from '../../helm/revisions.ts';
import { KubeError } from '../../kube/errors.ts';
import { isDenied } from '../../review/verdict.ts';
import { isObject } from '../../schema/json.ts';
import type { AdmissionRequest } from '../admission-review.ts';
import type { Endpoint, Feature, GuardContext } from '../feature.ts';

const ENDPOINT = { path: '/validate-helm', failsOpen: true };

const OPERATIONS = new Map<string | undefined, Operation>([
  ['pending-install', 'install'],
  ['pending-upgrade', 'upgrade'],
  ['pending-rollback', 'rollback'],
]);
const OUTCOMES = ['deployed', 'failed', 'superseded'];

/** Judges a Helm release when its Secret is created, before Helm changes anything. */
export function releaseGate({ cluster, policy, mode, onStateError }: GuardContext): Feature {
  if (!cluster) return { endpoint: { ...ENDPOINT, review: () => Promise.resolve([]) } };
  const { client, objects } = cluster;
  const memory = new ReleaseMemory(client, cluster.namespace, (error) =>
    onStateError(RELEASES_FORMAT.name, error),
  );
  /** A denied revision does not happen, unless a pause lets it through after all. */
  const heldBack = new WeakMap<AdmissionRequest, GateResult['remember']>();
  let lastWrite: Promise<void> | undefined;

  async function reviewSecret(request: AdmissionRequest, deadline: () => AbortSignal): Promise<GateResult> {
    const secret = releaseSecretIn(request);
    if (!secret) return { verdicts: [] };
    const { status = '', name, version } = secret.metadata.labels ?? {};
    const namespace = request.namespace ?? secret.metadata.namespace ?? '';
    const operation = request.operation === 'CREATE' ? OPERATIONS.get(status) : undefined;
    const isUpdate = request.operation === 'UPDATE';

    if (operation || (isUpdate && status === 'uninstalling')) {
      const release = decodeRelease(isObject(secret['data']) && secret['data']['release'], namespace);
      const key = releaseId({ namespace, name: release.name });
      const judging = { policy, objects, user: request.userInfo };
      const gate = { client, memory, release, key, judging, deadline };
      return operation ? reviewRevision(gate, operation) : reviewUninstall(gate, mode === 'enforce');
    }
    const key = releaseId({ namespace, name: String(name) });
    if (!isUpdate || !OUTCOMES.includes(status) || memory.isStranger(key)) return { verdicts: [] };
    const isRemembered = (await memory.read(deadline())).some(({ release }) => release === key);
    if (!isRemembered) return { verdicts: [] };
    return { verdicts: [], remember: (releases) => withStatus(releases, key, Number(version), status) };
  }

  const review: Endpoint['review'] = async (request, deadline) => {
    const { verdicts, remember } = await reviewSecret(request, deadline).catch(withoutQuotes);
    if (!remember || request.dryRun) return verdicts;
    if (mode === 'enforce' && verdicts.some(isDenied)) heldBack.set(request, remember);
    // Awaited, so that whichever replica gets the next revision finds this one.
    else await memory.update(remember, deadline());
    return verdicts;
  };

  return {
    endpoint: { ...ENDPOINT, review },
    observe({ request, outcome }) {
      const remember = heldBack.get(request);
      if (remember && outcome !== 'denied') lastWrite = memory.update(remember);
    },
    async stop() {
      memory.dropCensus();
      await lastWrite;
    },
  };
}

function releaseSecretIn({ object, resource }: AdmissionRequest): KubeObject | undefined {
  if (!isObject(object) || (resource?.resource ?? 'secrets') !== 'secrets') return undefined;
  const labels = isObject(object['metadata']) && object['metadata']['labels'];
  const isRelease = (object['type'] ?? 'helm.sh/release.v1') === 'helm.sh/release.v1';
  return isRelease && isObject(labels) && labels['owner'] === 'helm' ? (object as KubeObject) : undefined;
}

/** A failure is logged and sent back, and a message that is not ours might quote the release. */
function withoutQuotes(error: Error): never {
  if (error instanceof UnreadableRelease) throw error;
  if (error instanceof KubeError) {
    throw new Error(
      `could not read the cluster's CRDs (${error.status ? `status ${error.status}` : 'no answer'})`,
    );
  }
  throw new Error(/^(Abort|Timeout)Error$/.test(error.name) ? 'time ran out' : `an internal ${error.name}`);
}
