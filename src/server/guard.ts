import { setMaxListeners } from 'node:events';
import type { Logger } from 'pino';
import { Counter, Registry } from 'prom-client';
import { admit, type ReviewHandler } from '../admission/admit.ts';
import { crdEndpoint } from '../admission/crd-endpoint.ts';
import type { Feature, GuardContext } from '../admission/feature.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { CrdWatch } from '../cluster/crd-watch.ts';
import { LiveObjects } from '../cluster/live-objects.ts';
import { SharedPasses } from '../cluster/passes/shared-passes.ts';
import { maintainReaderRole } from '../cluster/reader-role.ts';
import { SchemaLag } from '../cluster/schema-lag.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Running } from '../kube/follow.ts';
import type { Policy } from '../policy/policy.ts';
import type { Memory } from '../rules/types.ts';
import { FEATURES } from './features.ts';
import type { ServeSettings } from './settings.ts';

export interface GuardParts {
  policy: Policy;
  log: Logger;
  /** Without one, the guard judges with no live objects. */
  client: KubeClient | undefined;
}

/** The guard with no HTTP around it. */
export interface Guard {
  /** By URL path. */
  handlers: ReadonlyMap<string, ReviewHandler>;
  registry: Registry;
  /** Resolves once the guard has tried to get the rights that a review needs. */
  started: Promise<void>;
  stopping: AbortSignal;
  /** Ends every loop and watch, and writes what is still to be written. */
  stop: () => Promise<void>;
}

export function createGuard({ policy, log, client }: GuardParts, settings: ServeSettings): Guard {
  const stopper = new AbortController();
  const stopping = stopper.signal;
  // Every loop and every request of one listens.
  setMaxListeners(0, stopping);
  const registry = new Registry();
  const stateErrors = new Counter({
    name: 'crd_guard_state_errors_total',
    help: "Failures to read or write the guard's state",
    labelNames: ['state'],
    registers: [registry],
  });
  const onStateError: GuardContext['onStateError'] = (state, error) => {
    stateErrors.inc({ state });
    log.error({ state, error: (error as Error).message }, 'could not use the stored state');
  };
  const { cluster, started = Promise.resolve() } = client
    ? joinCluster({ client, log, stopping }, settings, onStateError)
    : {};
  const features: Feature[] = [];
  const context: GuardContext = {
    mode: settings.mode,
    policy,
    log,
    cluster,
    registry,
    stopping,
    async recall(before, after, deadline) {
      const memory: Memory = {};
      for (const { recall } of features) {
        const recalled = recall?.(before, after, deadline);
        Object.assign(memory, recalled instanceof Promise ? await recalled : recalled);
      }
      return memory;
    },
    announce(announcement) {
      for (const { onAnnouncement } of features) onAnnouncement?.(announcement);
    },
    onStateError,
  };
  features.push(...FEATURES.map((create) => create(context, settings)));
  cluster?.crds.start();

  const endpoints = [crdEndpoint(context), ...features.flatMap(({ endpoint }) => endpoint ?? [])];
  return {
    handlers: new Map(endpoints.map((endpoint) => [endpoint.path, admit(endpoint, context, features)])),
    registry,
    started,
    stopping,
    async stop() {
      stopper.abort();
      await Promise.allSettled(features.flatMap(({ stop }) => stop?.() ?? []));
    },
  };
}

function joinCluster(
  running: Running,
  { namespace, readerRole }: ServeSettings,
  onStateError: GuardContext['onStateError'],
): { cluster: Cluster; started?: Promise<void> } {
  const { client } = running;
  const crds = new CrdWatch(running);
  const role = readerRole ? maintainReaderRole(running, crds, readerRole) : undefined;
  const objects = new LiveObjects(client, { expectGrant: role?.expectGrant, lag: new SchemaLag(crds) });
  const cluster = { ...running, namespace: namespace ?? client.namespace, objects, crds };
  const shared = new SharedPasses(cluster, (error) => onStateError('evidence', error));
  return { cluster: { ...cluster, objects: shared }, started: role?.firstAttempt };
}
