// What pause, resume and history say when the guard's state is out of reach.
import { hasStatus } from '../kube/errors.ts';

/** `needed` completes "the right to". */
export async function explainingRights<T>(needed: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    throw new Error(`${error.message}\nThis command needs the right to ${needed}.`);
  }
}

export function noGuardIn(namespace: string): string {
  return `No guard has kept its state in namespace ${namespace}. Is that the right --namespace?`;
}
