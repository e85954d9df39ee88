import assert from 'node:assert/strict';
import {
  eventually,
  PROJECT_ROOT,
  runCli,
  succeed,
  type Cluster,
  type HelmMajor,
  type RunResult,
} from '../harness/index.ts';

export interface Scenario {
  /** Names the release, and with it the API group, that the scenario has to itself. */
  id: string;
  title: string;
  usesHelm: boolean;
  /** Throws when the cluster does not behave as the story says. */
  play: (stage: Stage) => Promise<void>;
}

export type Stage = ReturnType<typeof createStage>;

type Narrate = (line: string) => void;

const quote = (arg: string) => (/^[\w./=:,-]+$/.test(arg) ? arg : `'${arg}'`);

function createStage(cluster: Cluster, helm: HelmMajor, release: string, narrate: Narrate) {
  const group = `${release}.example.com`;
  const crd = `backups.${group}`;

  async function shown(command: string[], running: Promise<RunResult>) {
    narrate(`  $ ${command.map(quote).join(' ')}`);
    const result = await running;
    for (const line of (result.stdout + result.stderr).trimEnd().split('\n')) narrate(`    ${line}`);
    return result;
  }
  const apply = (manifest: object) =>
    succeed(cluster.kubectl(['apply', '-f', '-'], { input: JSON.stringify(manifest) }));
  const read = async (...args: string[]) =>
    JSON.parse((await succeed(cluster.kubectl(['get', ...args, '-o', 'json']))).stdout);
  const runHelm = (args: string[]) => cluster.helm(helm, args, { cwd: PROJECT_ROOT });

  return {
    release,
    group,
    crd,
    say: (text: string) => narrate(`\n${text}`),

    // The steps of the story, which are shown with their output.
    kubectl: (args: string[]) => shown(['kubectl', ...args], cluster.kubectl(args)),
    crdGuard: (args: string[]) =>
      shown(['crd-guard', ...args], runCli(args, { env: { KUBECONFIG: cluster.kubeconfig } })),
    helm: (args: string[]) => shown(['helm', ...args], runHelm(args)),

    // Set-up and checks, which are not.
    apply,
    read,
    /** Installs a version of the chart, or upgrades to it. */
    deploy: (version: string) => succeed(runHelm(['upgrade', '--install', release, chart(version)])),
    /** Retries, since a new or changed CRD takes effect a moment after it is written. */
    saveBackup: (name: string, spec: object) =>
      eventually(() => apply({ apiVersion: `${group}/v1`, kind: 'Backup', metadata: { name }, spec })),
    /** Writes to the object first, since that is when a pruned field leaves storage. */
    async assertIntact(name: string, spec: object) {
      await succeed(cluster.kubectl(['label', crd, name, `checked=${Date.now()}`, '--overwrite']));
      assert.deepEqual((await read(crd, name)).spec, spec);
    },
  };
}

export const chart = (version: string) => `test/charts/backups-${version}`;

/** Plays a scenario on a guarded cluster. Each scenario can be played once with each Helm. */
export function play(scenario: Scenario, cluster: Cluster, helm: HelmMajor, narrate: Narrate = () => {}) {
  narrate(`\n=== ${scenario.title}${scenario.usesHelm ? ` (Helm ${helm})` : ''} ===`);
  return scenario.play(createStage(cluster, helm, `${scenario.id}${helm}`, narrate));
}

/** Asserts that a command failed, and that what it told the user includes each of `parts`. */
export function assertStopped({ code, stdout, stderr }: RunResult, ...parts: string[]) {
  assert.notEqual(code, 0, `the command was not stopped:\n${stdout}${stderr}`);
  for (const part of parts) assert.ok(stderr.includes(part), `the error lacks "${part}":\n${stderr}`);
}
