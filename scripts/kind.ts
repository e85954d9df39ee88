import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import {
  atExit,
  clusterAt,
  PROJECT_ROOT,
  run,
  start,
  succeed,
  tempDir,
  tool,
  uniqueName,
  type Cluster,
} from '../test/harness/index.ts';
import { installGuardChart, NAMESPACE, waitUntilGuarded } from '../test/scenarios/install.ts';
import { play } from '../test/scenarios/stage.ts';
import { ALL_RUNS } from '../test/scenarios/stories.ts';

// A new name and a kubeconfig of its own keep this away from the user's clusters.
const name = uniqueName('crd-guard');
const home = tempDir().path;
const kubeconfig = join(home, 'kubeconfig');
const image = { repository: 'crd-guard', tag: name };
const imageName = `${image.repository}:${image.tag}`;

async function checkPrerequisites() {
  const checks = [
    ['docker', '--version', 'docker is not on PATH'],
    ['docker', 'info', 'no Docker engine answers `docker info`'],
    ['kind', 'version', 'kind is not on PATH'],
  ] as const;
  for (const [command, arg, problem] of checks) {
    if ((await run(command, [arg])).code === 0) continue;
    throw new Error(
      `${problem}. This needs Docker and kind; \`npm test\` plays the same scenarios without them.`,
    );
  }
  for (const needed of ['kubectl', 'helm3', 'helm4'] as const) await tool(needed);
}

async function step(command: string, ...args: string[]) {
  console.log(`\n$ ${command} ${args.join(' ')}`);
  const { child, exited } = start(command, args, { cwd: PROJECT_ROOT });
  child.stdout.pipe(process.stdout);
  child.stderr.pipe(process.stderr);
  const { code } = await exited;
  if (code !== 0) throw new Error(`${command} ${args[0]} ended with status ${code}`);
}

function undoAtExit(command: string, ...args: string[]) {
  atExit(() => spawnSync(command, args, { stdio: 'inherit' }));
}

async function showPods({ kubectl }: Cluster) {
  for (const args of [
    ['describe', 'pods'],
    ['logs', '--selector=app.kubernetes.io/name=crd-guard', '--prefix', '--tail=100'],
  ]) {
    const { stdout, stderr } = await kubectl([...args, `--namespace=${NAMESPACE}`]);
    console.error(stdout + stderr);
  }
}

async function main() {
  await checkPrerequisites();
  await step('docker', 'build', '--tag', imageName, '.');
  undoAtExit('docker', 'image', 'rm', imageName);
  undoAtExit('kind', 'delete', 'cluster', '--name', name, '--kubeconfig', kubeconfig);
  await step('kind', 'create', 'cluster', '--name', name, '--kubeconfig', kubeconfig, '--wait', '5m');
  await step('kind', 'load', 'docker-image', imageName, '--name', name);

  const cluster = clusterAt(kubeconfig, home);
  try {
    console.log('\nInstalling charts/crd-guard');
    await installGuardChart(cluster, image);
    await succeed(
      cluster.kubectl(['rollout', 'status', 'deployment', `--namespace=${NAMESPACE}`, '--timeout=5m']),
    );
    await waitUntilGuarded(cluster);
    for (const { scenario, helm } of ALL_RUNS) await play(scenario, cluster, helm, console.log);
  } catch (error) {
    await showPods(cluster);
    throw error;
  }
  console.log(`\nAll ${ALL_RUNS.length} scenarios passed on kind.`);
}

try {
  await main();
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
}
