// Turns the NEW of `check` and `apply` into the CRDs that it would install.
import { existsSync, statSync } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { KubeClient } from '../kube/client.ts';
import type { ClusterChoice } from '../kube/find-cluster.ts';
import type { Environment } from '../kube/proxy.ts';
import { namesIn, type Proposal, proposeFiles } from '../plan/plan.ts';
import type { Progress } from '../util/progress.ts';
import { type ChartRequest, proposeChart } from './chart.ts';
import { readCrds } from './crds.ts';
import { readSources } from './files.ts';
import { Helm } from './helm-cli.ts';

/** Where new CRDs are, and how to render them if that is a chart. */
export interface ProposalSource
  extends ClusterChoice, Pick<ChartRequest, 'chartFlags' | 'valueFlags' | 'reuse'> {
  location: string;
  release?: string;
  namespace?: string;
  /** The helm program, and what it runs with. */
  helm: string;
  environment: Environment;
}

/** Flags that choose the chart. Values are left out of a suggested command, as they may be secret. */
const REPEATABLE_FLAG =
  /^--(version=|repo=[^@]*$|devel|plain-http|skip-schema-validation|values=(?!-$|\/dev\/))/;

export async function readProposal(
  options: ProposalSource,
  client: KubeClient,
  progress: Progress,
): Promise<Proposal> {
  const { location, release, chartFlags, valueFlags, reuse, environment } = options;
  if (!isChart(location, options)) {
    const standalone = await readCrds(location);
    if (release !== undefined || reuse || chartFlags.length + valueFlags.length > 0) {
      throw new Error(`${location} is not a chart, so --release, --version and values do not apply to it.`);
    }
    return proposeFiles(standalone);
  }

  progress.update(`Rendering ${location}`);
  const namespace = options.namespace ?? (environment['HELM_NAMESPACE'] || client.namespace);
  const proposal = await withRereadable(valueFlags, (valueFlags) =>
    proposeChart({
      helm: helmFor(options, namespace),
      client,
      chart: location,
      release,
      namespace,
      chartFlags,
      valueFlags,
      reuse,
      onNote: (text) => progress.note(text),
    }),
  ).catch((error: Error) => {
    // A mistyped `config/crd` looks like a chart of the repository `config`.
    const mayBePath = !existsSync(location) && /repo \S+ not found|^cannot run/.test(error.message);
    throw mayBePath ? new Error(`${location}: no such file or folder. As a chart: ${error.message}`) : error;
  });
  if (release === undefined && namesIn(proposal).length === 0) {
    throw new Error(
      `${location}: renders no CustomResourceDefinition. Pass --release to see whether an upgrade would delete any.`,
    );
  }
  const applyArguments = [
    location,
    ...[...chartFlags, ...valueFlags].filter((flag) => REPEATABLE_FLAG.test(flag)),
    ...(reuse ? [`--${reuse}`] : []),
    ...(release === undefined ? [] : ['--release', release, '-n', namespace]),
    ...(options.kubeconfig === undefined ? [] : ['--kubeconfig', options.kubeconfig]),
    ...(options.context === undefined ? [] : ['--context', options.context]),
  ];
  return { ...proposal, applyArguments };
}

function isChart(location: string, { chartFlags }: ProposalSource): boolean {
  if (location === '-') return false;
  if (chartFlags.some((flag) => flag.startsWith('--repo='))) return true;
  if (existsSync(location))
    return existsSync(join(location, 'Chart.yaml')) || /\.(tgz|tar\.gz)$/i.test(location);
  // What is left is a reference such as `repo/name` or `oci://...`, or a mistyped path.
  return /^(\w+:\/\/.+|[\w-][\w.-]*\/[\w.-]+)$/.test(location) && !/\.(ya?ml|json)$/i.test(location);
}

function helmFor(
  { helm: program, kubeconfig, context, environment }: ProposalSource,
  namespace: string,
): Helm {
  const flags = [
    `--namespace=${namespace}`,
    ...(kubeconfig === undefined ? [] : [`--kubeconfig=${kubeconfig}`]),
    ...(context === undefined ? [] : [`--kube-context=${context}`]),
  ];
  // HELM_KUBECONTEXT and its kin would send helm to another cluster than the one that is checked.
  const env = Object.entries(environment).filter(([name]) => !/^HELM_(KUBE|DEBUG$)/.test(name));
  return new Helm({ program, flags, env: Object.fromEntries(env) });
}

/** Helm runs more than once, so values from standard input or a pipe are put in a private file meanwhile. */
async function withRereadable<T>(flags: string[], use: (flags: string[]) => Promise<T>): Promise<T> {
  let folder: string | undefined;
  try {
    const rereadable = [...flags];
    for (const [index, flag] of flags.entries()) {
      const [, file] = /^--values=(.*)$/s.exec(flag) ?? [];
      const isStream = (path: string): boolean =>
        path === '-' || path.startsWith('/dev/') || !!statSync(path, { throwIfNoEntry: false })?.isFIFO();
      if (file === undefined || !isStream(file)) continue;
      folder ??= await mkdtemp(join(tmpdir(), 'crd-guard-'));
      const copy = join(folder, `${index}.yaml`);
      for await (const { text } of readSources(file)) await writeFile(copy, text);
      rereadable[index] = `--values=${copy}`;
    }
    return await use(rereadable);
  } finally {
    if (folder) await rm(folder, { recursive: true, force: true });
  }
}
