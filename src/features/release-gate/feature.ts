import type { Crd, KubeObject } from '../../crd/types.ts';
import { waiveUngatedAdoption } from './adoption.ts';
import { ALL_RIGHTS, mayChangeRecord, rightsOf, UnknownRights } from './author.ts';
import { type GateResult, reviewRevision } from './gate.ts';
import { findClearance, honour, mayHaveClearance } from './clearances.ts';
import { ReleaseMemory } from './release-memory.ts';
import { decodeRelease, type Operation, releaseId, UnreadableRelease } from '../../plan/release.ts';
import { type Clearance, withStatus } from './revisions.ts';
import { reviewUninstall } from './uninstall.ts';
import { isDenied } from '../../review/verdict.ts';
import type { Memory } from '../../rules/types.ts';
import { KubeError } from '../../kube/errors.ts';
import { isObject } from '../../util/json.ts';
import type { AdmissionRequest } from '../../admission/admission-review.ts';
import type { Decision, Endpoint, Feature, GuardContext } from '../../admission/feature.ts';

const ENDPOINT = { path: '/validate-helm', failsOpen: true };

const OPERATIONS = new Map<string | undefined, Operation>([
  ['pending-install', 'install'],
  ['pending-upgrade', 'upgrade'],
  ['pending-rollback', 'rollback'],
]);
const OUTCOMES = ['deployed', 'failed', 'superseded'];

export interface GateSettings {
  /** Whether to ask what the sender of a release may do to CRDs. */
  authorizeReleases?: boolean;
  /** The namespaces whose releases the gate is not sent. */
  ungatedNamespaces?: string[];
}

/** Judges a Helm release when its Secret is created, before Helm changes anything. */
export function releaseGate(
  context: GuardContext,
  { authorizeReleases, ungatedNamespaces = [] }: GateSettings,
): Feature {
  const { cluster, policy, mode, onStateError } = context;
  if (!cluster) return { endpoint: { ...ENDPOINT, review: () => Promise.resolve({ verdicts: [] }) } };
  const { client, objects } = cluster;
  const memory = new ReleaseMemory(cluster, (error) => onStateError('releases', error));

  const reviewSecret = async (
    request: AdmissionRequest,
    deadline: () => AbortSignal,
  ): Promise<GateResult> => {
    const secret = releaseSecretIn(request);
    if (!secret) return { verdicts: [] };
    const { status = '', name, version } = secret.metadata.labels ?? {};
    const namespace = request.namespace ?? secret.metadata.namespace ?? '';
    const operation = request.operation === 'CREATE' ? OPERATIONS.get(status) : undefined;
    const isUpdate = request.operation === 'UPDATE';
    const rights = authorizeReleases ? rightsOf(client, request.userInfo ?? {}, deadline) : ALL_RIGHTS;

    if (operation || (isUpdate && status === 'uninstalling')) {
      const release = decodeRelease(isObject(secret['data']) && secret['data']['release'], namespace);
      const key = releaseId({ namespace, name: release.name });
      const recall = async (before: Crd, after: Crd): Promise<Memory> =>
        context.recall(before, after, deadline);
      const reviewing = { policy, objects, user: request.userInfo, deadline, recall };
      const gate = { cluster, memory, release, key, reviewing, rights, deadline };
      return operation ? reviewRevision(gate, operation) : reviewUninstall(gate, mode === 'enforce');
    }
    const key = releaseId({ namespace, name: String(name) });
    if (!isUpdate || !OUTCOMES.includes(status) || memory.isKnownToHaveNoCrds(key)) return { verdicts: [] };
    const record = (await memory.read(deadline()))?.find(({ release }) => release === key);
    const ended = record?.revisions.find(({ revision }) => revision === Number(version));
    if (!ended || ended.status === status || !(await mayChangeRecord(rights, ended.crds)))
      return { verdicts: [] };
    return { verdicts: [], remember: (releases) => withStatus(releases, key, ended.revision, status) };
  };

  const review: Endpoint['review'] = async (request, deadline) => {
    const result = await reviewSecret(request, deadline).catch(withoutQuotes);
    return { verdicts: result.verdicts, details: result };
  };

  async function clearanceOf(
    before: Crd,
    after: Crd | undefined,
    signal: AbortSignal,
  ): Promise<Clearance | undefined> {
    return findClearance((await memory.read(signal)) ?? [], before, after, Date.now());
  }

  return {
    endpoint: { ...ENDPOINT, review },
    recall(before, after, deadline) {
      if (!mayHaveClearance(before, after)) return {};
      return clearanceOf(before, after, deadline()).then((clearance) =>
        clearance
          ? {
              isReturn: clearance.isReturn,
              hadSchemasBefore: clearance.hadSchemasBefore,
              rewritesOwn: clearance.rewritesOwn,
            }
          : {},
      );
    },
    waive: (verdicts, signal) =>
      Promise.all(
        verdicts.map(async (verdict) => {
          const { crd, after } = verdict;
          const clearance =
            isDenied(verdict) && mayHaveClearance(crd, after) && (await clearanceOf(crd, after, signal));
          return waiveUngatedAdoption(clearance ? honour(verdict, clearance) : verdict, ungatedNamespaces);
        }),
      ),
    // Awaited, so that whichever replica gets Helm's next request finds this revision. A denied one does not happen.
    beforeReply(decision, deadline) {
      const remember = resultOf(decision)?.remember;
      return remember && !decision.request.dryRun && decision.outcome !== 'denied'
        ? memory.update(remember, deadline())
        : undefined;
    },
    wayOut: (decision) => resultOf(decision)?.wayOut,
  };
}

function resultOf({ endpoint, details }: Decision): GateResult | undefined {
  return endpoint === ENDPOINT.path ? (details as GateResult | undefined) : undefined;
}

function releaseSecretIn({ object, resource }: AdmissionRequest): KubeObject | undefined {
  if (!isObject(object) || (resource?.resource ?? 'secrets') !== 'secrets') return undefined;
  const labels = isObject(object['metadata']) && object['metadata']['labels'];
  const isRelease = (object['type'] ?? 'helm.sh/release.v1') === 'helm.sh/release.v1';
  return isRelease && isObject(labels) && labels['owner'] === 'helm' ? (object as KubeObject) : undefined;
}

/** A failure is logged and sent back, and a message that is not ours might quote the release. */
function withoutQuotes(error: Error): never {
  if (error instanceof UnreadableRelease || error instanceof UnknownRights) throw error;
  if (error instanceof KubeError) {
    throw new Error(
      `could not read the cluster's CRDs (${error.status ? `status ${error.status}` : 'no answer'})`,
    );
  }
  throw new Error(/^(Abort|Timeout)Error$/.test(error.name) ? 'time ran out' : `an internal ${error.name}`);
}
