import { expect } from 'vitest';
import {
  CLI,
  createObject,
  crdPath,
  objectPath,
  ok,
  run,
  runCli,
  succeed,
  tool,
  uniqueName,
  waitUntilServed,
  type ControlPlane,
  type HelmMajor,
  type RunOptions,
  type RunResult,
} from '../harness/index.ts';
import { writeChart, type ChartOptions } from './charts.ts';

export const tokenIn = (text: string) => /crd-guard\.dev\/allow=[\w,]+/.exec(text)![0];
export const outputOf = ({ stdout, stderr }: RunResult) => stdout + stderr;

/** Someone with one Helm, one release name and the CLI. */
export function helmUser(plane: ControlPlane, major: HelmMajor) {
  const release = uniqueName('shop');
  const helm = (...args: string[]) => plane.helm(major, args);
  const cli = async (args: string[], options: RunOptions = {}) =>
    runCli([...args, '--helm', await tool(`helm${major}`)], {
      ...options,
      env: { KUBECONFIG: plane.kubeconfig, HOME: plane.dir, ...options.env },
    });
  return {
    release,
    helm,
    cli,
    chart: (version: string, files: ChartOptions['files'], rest?: Partial<ChartOptions>) =>
      writeChart(plane.dir, { version, files, ...rest }),
    install: (chart: string, ...args: string[]) => succeed(helm('install', release, chart, ...args)),
    upgrade: (chart: string, ...args: string[]) => helm('upgrade', release, chart, ...args),
    annotate: (crd: any, annotation: string) =>
      succeed(plane.kubectl(['annotate', 'crd', crd.metadata.name, annotation, '--overwrite'])),
    liveCrd: (crd: any) => ok(plane.api('GET', crdPath(crd))),

    /** Runs the command in `text` that starts with `start`, in a shell. `REPO/shop` stands for `chart`. */
    async runPrinted(text: string, start: string, chart = '') {
      const line = text.split('\n').find((one) => one.includes(start));
      if (!line) throw new Error(`no "${start}" in:\n${text}`);
      // Helm 4 logs a warning as a quoted string.
      const command = line.slice(line.indexOf(start)).replace(/"$/, '').replace('REPO/shop', chart);
      const [kubectl, program] = [await tool('kubectl'), await tool(`helm${major}`)];
      const script = `kubectl() { '${kubectl}' "$@"; }; helm() { '${program}' "$@"; }
        guard() { '${process.execPath}' '${CLI}' "$@"; }
        ${command.replace(/(^| )crd-guard /g, '$1guard ')}`;
      return run('sh', ['-c', script], { env: { KUBECONFIG: plane.kubeconfig, HOME: plane.dir } });
    },

    /** Runs `check` or `apply` for JSON. `rules` holds `action rule` for each finding. */
    async report(...args: string[]) {
      const { code, stdout, stderr } = await cli([...args, '-o', 'json']);
      if (!stdout) throw new Error(`exit status ${code}: ${stderr}`);
      const { findings, crds, outcome } = JSON.parse(stdout);
      const rules: string[] = findings.map(({ action, rule }: any) => `${action} ${rule}`);
      return { code, stderr, findings, crds, outcome, rules, changes: crds.map((crd: any) => crd.change) };
    },

    /** `revision status` for each revision, and the chart version that is applied. */
    async state() {
      const history = JSON.parse((await succeed(helm('history', release, '-o', 'json'))).stdout);
      const { data } = await ok(plane.api('GET', `/api/v1/namespaces/default/configmaps/${release}-shop`));
      return { history: history.map((it: any) => `${it.revision} ${it.status}`), applied: data.version };
    },

    /** Creates an object, and returns the assertion that it has lost nothing, even at its next write. */
    async populate(crd: any, spec: object = { size: 3, color: 'red' }) {
      await waitUntilServed(plane, crd);
      await createObject(plane, crd, 'cart', spec);
      return async () => {
        const labels = { touched: uniqueName('at') };
        await ok(plane.api('PATCH', objectPath(crd, 'cart'), { metadata: { labels } }));
        expect((await plane.stored(crd, 'cart')).spec).toEqual(spec);
      };
    },
  };
}
