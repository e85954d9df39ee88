import { Counter, Registry } from 'prom-client';
import type { KubeClient } from '../kube/client.ts';
import { LiveObjects } from '../cluster/live-objects.ts';
import type { ExpectGrant } from '../cluster/reader-role.ts';
import type { Memory } from '../rules/types.ts';
import { admit, type ReviewHandler } from '../admission/admit.ts';
import { crdEndpoint } from '../admission/crd-endpoint.ts';
import type { Feature, GuardContext, Recall } from '../admission/feature.ts';
import { decisionLog } from '../features/observing/decision-log.ts';
import { events } from '../features/observing/events.ts';
import { history } from '../features/history/feature.ts';
import { metrics } from '../features/observing/metrics.ts';
import { migrationProof } from '../features/migration/feature.ts';
import { pause } from '../features/pause/feature.ts';
import { releaseGate } from '../features/release-gate/feature.ts';
import { schemaHistory } from '../features/schema-history/feature.ts';

const FEATURES: ((context: GuardContext) => Feature)[] = [
  decisionLog,
  metrics,
  migrationProof,
  schemaHistory,
  releaseGate,
  pause,
  events,
  history,
];

export interface GuardOptions extends Pick<GuardContext, 'mode' | 'policy' | 'log' | 'authorizeReleases'> {
  client: KubeClient | undefined;
  /** Defaults to the client's. */
  namespace: string | undefined;
  expectGrant?: ExpectGrant;
}

/** The guard with no HTTP around it. */
export interface Guard {
  /** By URL path. */
  handlers: ReadonlyMap<string, ReviewHandler>;
  registry: Registry;
  /** Ends background work and writes what is still to be written. */
  stop: () => Promise<void>;
}

export function createGuard(options: GuardOptions): Guard {
  const context = createContext(options);
  const features = FEATURES.map((create) => create(context));
  const recall: Recall = async (before, after, deadline) => {
    const memory: Memory = {};
    for (const feature of features) Object.assign(memory, await feature.recall?.(before, after, deadline));
    return memory;
  };
  const endpoints = [crdEndpoint(context, recall), ...features.flatMap(({ endpoint }) => endpoint ?? [])];
  return {
    handlers: new Map(endpoints.map((endpoint) => [endpoint.path, admit(endpoint, context, features)])),
    registry: context.registry,
    async stop() {
      await Promise.allSettled(features.flatMap(({ stop }) => stop?.() ?? []));
    },
  };
}

function createContext({ client, namespace, expectGrant, ...settings }: GuardOptions): GuardContext {
  const registry = new Registry();
  const stateErrors = new Counter({
    name: 'crd_guard_state_errors_total',
    help: "Failures to read or write the guard's state",
    labelNames: ['state'],
    registers: [registry],
  });
  return {
    ...settings,
    registry,
    cluster: client && {
      client,
      namespace: namespace ?? client.namespace,
      objects: new LiveObjects(client, expectGrant),
    },
    onStateError(state, error) {
      stateErrors.inc({ state });
      settings.log.error({ state, error: (error as Error).message }, 'could not use the stored state');
    },
  };
}
