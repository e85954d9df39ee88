import { registerWebhook, startControlPlane, startGuard } from '../test/harness/index.ts';
import { play } from '../test/scenarios/stage.ts';
import { DEMO } from '../test/scenarios/stories.ts';

try {
  console.log('Starting etcd, kube-apiserver and crd-guard on loopback. No cluster of yours is touched.');
  const plane = await startControlPlane();
  const guard = await startGuard({ plane });
  await registerWebhook(plane, guard);
  for (const scenario of DEMO) await play(scenario, plane, 3, console.log);
  await guard.stop();
  await plane.stop();
  console.log('\nThree losses were stopped, and one was undone. The control plane and its data are removed.');
} catch (error) {
  console.error(`The demo failed: ${(error as Error).message}`);
  // The harness cleans up on exit.
  process.exit(1);
}
