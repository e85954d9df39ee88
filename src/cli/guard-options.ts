// Options of the commands that work on an installed guard's state.
import { type Command, InvalidArgumentError } from 'commander';
import { type ClusterOptions, withCluster } from './options.ts';

export interface GuardOptions extends ClusterOptions {
  namespace?: string;
  crd?: string[];
}

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const AMOUNT = /(\d+(?:\.\d+)?)([smhd])/g;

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

/** Milliseconds, from `90s`, `1h30m` or `7d`. */
export function parseDuration(text: string): number {
  const amounts = [...text.matchAll(AMOUNT)].map(
    ([, amount, unit = '']) => Number(amount) * (UNIT_MS[unit] ?? 0),
  );
  const total = amounts.reduce((sum, amount) => sum + amount, 0);
  if (total === 0 || text.replace(AMOUNT, '') !== '')
    throw new InvalidArgumentError('It must be a length of time, such as 30m, 1h30m or 2d.');
  return total;
}
