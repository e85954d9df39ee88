import { type Command, InvalidArgumentError, Option } from 'commander';
import type { KubeClient } from '../kube/client.ts';
import type { ClusterChoice } from '../kube/find-cluster.ts';
import { DEFAULT_POLICY, type Policy } from '../policy/policy.ts';
import type { FailOn } from '../report/fails.ts';
import { type Format, FORMATS } from '../report/render.ts';
import { parseMilliseconds } from '../util/duration.ts';

export interface PolicyOptions {
  policy?: string;
}

export interface ReportOptions extends PolicyOptions {
  output: Format;
  failOn: FailOn;
}

export function withPolicy(command: Command): Command {
  return command.option('--policy <file>', 'actions and exceptions for the rules');
}

export function withOutput(command: Command, formats: readonly Format[] = FORMATS): Command {
  return command.addOption(
    new Option('-o, --output <format>', 'format of the report').choices(formats).default('text'),
  );
}

export function withReport(command: Command): Command {
  const failOn = new Option('--fail-on <action>', 'mildest finding that gives exit status 1');
  return withOutput(withPolicy(command), [...FORMATS, 'github']).addOption(
    failOn.choices(['deny', 'warn']).default('deny'),
  );
}

const KUBECONFIG = [
  '--kubeconfig <file>',
  'kubeconfig to use (default: $KUBECONFIG, then ~/.kube/config)',
] as const;

export function withCluster(command: Command): Command {
  return command
    .option(...KUBECONFIG)
    .option('--context <name>', 'context of the kubeconfig to use', onlyOne);
}

function onlyOne(context: string, earlier: string | undefined): string {
  if (earlier === undefined || earlier === context) return context;
  throw new InvalidArgumentError('This command takes one context. Run it once for each.');
}

export function withFleet(command: Command): Command {
  return command
    .option(...KUBECONFIG)
    .option('--context <name>', 'context of the kubeconfig to use; can be repeated', repeated)
    .addOption(new Option('--all-contexts', 'use every context of the kubeconfig').conflicts('context'));
}

export function withAllObjects(command: Command): Command {
  return command.option('--all-objects', 'name every affected object, not the first few');
}

export function repeated(value: string, earlier: string[] = []): string[] {
  // An unset variable in a script would otherwise choose the current context.
  if (value === '') throw new InvalidArgumentError('It must not be empty.');
  return [...earlier, value];
}

export async function loadPolicy({ policy }: PolicyOptions): Promise<Policy> {
  if (policy === undefined) return DEFAULT_POLICY;
  const { readPolicy } = await import('../sources/policy-file.ts');
  return readPolicy(policy);
}

export async function connect(choice: ClusterChoice): Promise<KubeClient> {
  const { findCluster } = await import('../kube/find-cluster.ts');
  // Such a command may go through any number of objects.
  (await import('../util/heap.ts')).limitHeapGrowth();
  return findCluster(choice, process.env);
}

/** Reads a flag as milliseconds. `expected` completes "It must be". */
export function durationIn(minMs: number, maxMs: number, expected: string): (text: string) => number {
  return (text) => {
    const ms = parseMilliseconds(text);
    if (ms === undefined || ms < minMs || ms > maxMs)
      throw new InvalidArgumentError(`It must be ${expected}.`);
    return ms;
  };
}
