// Options of the commands that work on an installed guard's state.
import { type Command, InvalidArgumentError } from 'commander';
import type { ClusterChoice } from '../kube/find-cluster.ts';
import { durationIn, withCluster } from './options.ts';

export interface GuardOptions extends ClusterChoice {
  namespace?: string;
  crd?: string[];
}

export function withGuard(command: Command, crdHelp: string): Command {
  return withCluster(command)
    .option('--crd <glob>', `${crdHelp}; * is any text, and the option can be repeated`, addGlob)
    .option('-n, --namespace <name>', "the guard's namespace (default: found in the cluster)");
}

function addGlob(glob: string, globs: string[] = []): string[] {
  if (!/^[a-z\d.*-]{1,253}$/.test(glob)) {
    throw new InvalidArgumentError(
      "It must be a CRD's name, in which * stands for any text, such as '*.keda.sh'.",
    );
  }
  return [...new Set([...globs, glob])];
}

export const parseLength = durationIn(1, Infinity, 'a length of time, such as 30m, 1h30m or 2d');
