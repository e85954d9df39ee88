import { findGuard, hasGuardState, NoGuard, noGuardIn } from '../cluster/find-guard.ts';
import { readProblems } from '../features/aftercare/problems.ts';
import { isInForce } from '../features/pause/effect.ts';
import { PauseStore } from '../features/pause/store.ts';
import { SecretStore } from '../features/snapshots/secret-store.ts';
import type { SnapshotInfo } from '../features/snapshots/types.ts';
import { type Installed, readInstalled } from '../features/status/installation.ts';
import { ping } from '../features/status/ping.ts';
import type { StatusProblem, Status } from '../features/status/types.ts';
import type { KubeClient } from '../kube/client.ts';
import { ifAllowed } from '../kube/errors.ts';
import { readGuardPolicy } from '../sources/guard-policy.ts';
import { shellWord } from '../util/shell.ts';

/** What the user may not read is unknown, and spoils nothing else. */
export async function status(client: KubeClient, options: { namespace?: string }): Promise<Status> {
  const guard = await findGuard(client, options.namespace);
  const { namespace } = guard;
  const [installed, answer, { policy, name }, stored, snapshots, hasState, found] = await Promise.all([
    readInstalled(client, namespace),
    ping(client),
    readGuardPolicy(client, guard),
    ifAllowed(new PauseStore(client, namespace).read()),
    ifAllowed(new SecretStore(client, namespace).list()),
    ifAllowed(hasGuardState(client, namespace)),
    ifAllowed(readProblems(client, namespace)),
  ]);
  if (hasState === false && !installed.replicas && !installed.isRegistered)
    throw new NoGuard(noGuardIn(namespace));

  const hasReadyPod = installed.replicas && installed.replicas.ready > 0;
  // The first release does not answer pings.
  const isAnswering =
    answer === undefined || (answer === null && installed.version === '0.1.0') ? undefined : answer !== null;
  const ready = isAnswering ?? (installed.isRegistered === false ? false : hasReadyPod);
  const problems = [
    ...(ready === false ? [notAtWork(namespace, installed)] : []),
    ...(stored?.damage
      ? [{ message: stored.damage.message, advice: 'Run `crd-guard resume`, or pause again.' }]
      : []),
    ...(found ?? []).map(({ crd, since, message, advice }) => ({ crd, since, message, advice })),
  ];
  return {
    namespace,
    version: answer?.version ?? installed.version ?? null,
    mode: answer?.mode ?? installed.mode ?? null,
    gate: installed.gate ?? null,
    ready: ready ?? null,
    replicas: installed.replicas ?? null,
    policy: { source: name, ...policy },
    pauses:
      hasState === undefined
        ? null
        : [...(stored?.pauses.values() ?? [])].filter((pause) => isInForce(pause, Date.now())),
    snapshots: snapshots ? summarize(snapshots) : null,
    problems: found || problems.length > 0 ? problems : null,
  };
}

function notAtWork(namespace: string, { isRegistered }: Installed): StatusProblem {
  return isRegistered === false
    ? {
        message: 'no webhook calls this guard, so nothing is protected',
        advice: 'Install or upgrade the chart.',
      }
    : {
        message: 'the API server does not reach the guard',
        advice: `kubectl --namespace ${shellWord(namespace)} logs --selector app.kubernetes.io/name=crd-guard`,
      };
}

function summarize(snapshots: SnapshotInfo[]): Status['snapshots'] {
  const [newest] = snapshots.toSorted((a, b) => b.time.localeCompare(a.time));
  return {
    count: snapshots.length,
    incomplete: snapshots.filter(({ complete }) => !complete).length,
    bytes: snapshots.reduce((sum, { bytes }) => sum + bytes, 0),
    newest: newest ? { id: newest.id, crd: newest.crd, time: newest.time } : null,
  };
}
