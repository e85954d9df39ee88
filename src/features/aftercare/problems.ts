// The state of the check after a change: how far each CRD has been seen, and what is wrong now.
import { StateDocument, type StateFormat } from '../../cluster/state.ts';
import type { KubeClient } from '../../kube/client.ts';
import { isObject } from '../../util/json.ts';

export interface Problem {
  crd: string;
  kind: 'unlistable' | 'unjudged';
  /** RFC 3339, in UTC. */
  since: string;
  /** The first version that cannot be listed. */
  version?: string;
  message: string;
  advice: string;
}

/** A CRD's uid, the last generation that a running guard saw, and the last that it checked. */
export type Seen = [uid: string, generation: number, checked: number];

export interface AftercareState {
  /** By name. */
  crds: Record<string, Seen>;
  problems: Problem[];
}

export const AFTERCARE: StateFormat<AftercareState> = {
  name: 'crd-guard-problems',
  version: 1,
  empty: () => ({ crds: {}, problems: [] }),
  isValid: (value): value is AftercareState =>
    isObject(value) &&
    isObject(value['crds']) &&
    Object.values(value['crds']).every(isSeen) &&
    Array.isArray(value['problems']) &&
    value['problems'].every(isProblem),
};

/** Nothing shows that a person has dealt with an unjudged change, so its problem ends by itself. */
const UNJUDGED_LIFE_MS = 24 * 3_600_000;

export function isOpen({ kind, since }: Problem): boolean {
  return kind !== 'unjudged' || Date.now() - Date.parse(since) < UNJUDGED_LIFE_MS;
}

/** The open problems of the guard in a namespace. */
export async function readProblems(client: KubeClient, namespace: string): Promise<Problem[]> {
  return (await new StateDocument(client, namespace, AFTERCARE).read()).problems.filter(isOpen);
}

function isSeen(value: unknown): boolean {
  if (!Array.isArray(value)) return false;
  const [uid, generation, checked] = value as unknown[];
  return typeof uid === 'string' && Number.isInteger(generation) && Number.isInteger(checked);
}

function isProblem(value: unknown): boolean {
  return (
    isObject(value) &&
    (value['kind'] === 'unlistable' || value['kind'] === 'unjudged') &&
    ['crd', 'since', 'message', 'advice'].every((key) => typeof value[key] === 'string')
  );
}
