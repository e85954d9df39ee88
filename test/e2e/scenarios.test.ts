import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { installChart } from '../harness/chart.ts';
import { registerWebhook, startControlPlane, startGuard, type ControlPlane } from '../harness/index.ts';
import { waitUntilGuarded } from '../scenarios/install.ts';
import { play } from '../scenarios/stage.ts';
import { ALL_RUNS } from '../scenarios/stories.ts';

/** Each way to guard a control plane returns a function that stops the guard. */
const SET_UPS = {
  'registered by URL, as in the demo': async (plane: ControlPlane) => {
    const guard = await startGuard({ plane });
    await registerWebhook(plane, guard);
    return guard.stop;
  },
  'installed by the chart, as on kind': async (plane: ControlPlane) => {
    const release = await installChart(plane, { helm: 4 });
    await release.startReplica();
    return release.killAll;
  },
};

describe.each(Object.entries(SET_UPS))('%s', (_, setUp) => {
  let plane: ControlPlane;
  let stopGuard: () => Promise<unknown>;
  beforeAll(async () => {
    plane = await startControlPlane();
    stopGuard = await setUp(plane);
    await waitUntilGuarded(plane);
  });
  afterAll(() => Promise.all([stopGuard?.(), plane?.stop()]));

  test.concurrent.each(ALL_RUNS)('$scenario.id with Helm $helm', async ({ scenario, helm }) => {
    await expect(play(scenario, plane, helm)).resolves.toBeUndefined();
  });
});
