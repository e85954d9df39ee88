import { afterAll, beforeAll, expect, test } from 'vitest';
import {
  registerWebhook,
  startControlPlane,
  startGuard,
  type ControlPlane,
  type Guard,
} from '../harness/index.ts';
import { waitUntilGuarded } from '../scenarios/install.ts';
import { play } from '../scenarios/stage.ts';
import { ALL_RUNS } from '../scenarios/stories.ts';

let plane: ControlPlane;
let guard: Guard;
beforeAll(async () => {
  plane = await startControlPlane();
  guard = await startGuard({ plane });
  await registerWebhook(plane, guard);
  await waitUntilGuarded(plane);
});
afterAll(() => Promise.all([guard?.stop(), plane?.stop()]));

test.concurrent.each(ALL_RUNS)('$scenario.id with Helm $helm', async ({ scenario, helm }) => {
  await expect(play(scenario, plane, helm)).resolves.toBeUndefined();
});
