// Turns the NEW of `check` and `apply` into the CRDs that it would install.
import type { KubeClient } from '../kube/client.ts';
import { namesIn, type Proposal, proposeFiles } from '../plan/plan.ts';
import type { Progress } from '../util/progress.ts';
import { type ChartRequest, proposeChart } from './chart.ts';
import { manifestsIn, noCrdsIn } from './crds.ts';
import { Helm, type HelmChoice } from './helm-cli.ts';
import { type Chart, type HelmFlags, hasFlags, openInput, rereadable } from './input.ts';
import { withScratch } from './scratch.ts';
import { buildDependencies, explainChartError } from './template.ts';

/** Where new CRDs are, and how to render them if that is a chart. */
export interface ProposalSource
  extends HelmFlags, Omit<HelmChoice, 'context' | 'token'>, Pick<ChartRequest, 'reuse'> {
  location: string;
  release?: string;
}

/** A cluster that a command works on. */
export interface TargetCluster {
  client: KubeClient;
  /** Missing for the kubeconfig's current one. */
  context?: string;
  progress: Progress;
}

/** What NEW means on one cluster: a chart renders differently on each. */
export type Proposer = (target: TargetCluster) => Promise<Proposal>;

/** Flags that choose the chart. Values are left out of a suggested command, as they may be secret. */
const REPEATABLE_FLAG =
  /^--(version=|repo=[^@]*$|devel|plain-http|skip-schema-validation|values=(?!-$|\/dev\/))/;

/** Reads NEW once, for any number of clusters. */
export function withProposer<T>(
  source: ProposalSource,
  progress: Progress,
  use: (propose: Proposer) => Promise<T>,
): Promise<T> {
  const { location, release, reuse } = source;
  return withScratch(async (scratch) => {
    const input = await openInput(location, { ...source, scratch, onNote: (text) => progress.note(text) });
    if (input.chart) {
      const valueFlags = await rereadable(source.valueFlags, scratch);
      await buildDependencies(new Helm(source), input.chart);
      return use((target) => propose(input.chart, source, valueFlags, target));
    }
    const { crds, objects } = manifestsIn(input.sources);
    if (crds.size === 0) throw noCrdsIn(location);
    if (release !== undefined || reuse || hasFlags(source)) {
      throw new Error(`${location} is not a chart, so --release, --version and values do not apply to it.`);
    }
    return use(async () => ({ ...proposeFiles(crds), objects }));
  });
}

async function propose(
  chart: Chart,
  source: ProposalSource,
  valueFlags: string[],
  target: TargetCluster,
): Promise<Proposal> {
  const { location, release, chartFlags, reuse, environment, kubeconfig } = source;
  const { client, context, progress } = target;
  progress.update(`Rendering ${location}`);
  const namespace = source.namespace ?? (environment['HELM_NAMESPACE'] || client.namespace);
  const helm = new Helm({ ...source, namespace, context, token: client.issuedToken() });
  const onNote = (text: string): void => progress.note(text);
  const request = { helm, client, chart, release, namespace, chartFlags, valueFlags, reuse, onNote };
  const proposal = await proposeChart(request).catch((error: Error) => {
    throw explainChartError(chart, error);
  });
  if (release === undefined && namesIn(proposal).length === 0) {
    throw new Error(
      `${location}: renders no CustomResourceDefinition. Pass --release to see whether an upgrade would delete any.`,
    );
  }
  const applyArguments = [
    location,
    ...[...chartFlags, ...source.valueFlags].filter((flag) => REPEATABLE_FLAG.test(flag)),
    ...(reuse ? [`--${reuse}`] : []),
    ...(release === undefined ? [] : ['--release', release, '-n', namespace]),
    ...(kubeconfig === undefined ? [] : ['--kubeconfig', kubeconfig]),
    ...(context === undefined ? [] : ['--context', context]),
  ];
  return { ...proposal, applyArguments };
}
