import { afterAll, beforeAll, expect, test } from 'vitest';
import { readJsonLines } from '../harness/corpus.ts';
import {
  type ControlPlane,
  createObject,
  type Guard,
  installCrd,
  objectPath,
  ok,
  registerWebhook,
  startControlPlane,
  startGuard,
  testCrd,
  updateCrd,
} from '../harness/index.ts';

const cases = readJsonLines('rule-cases.jsonl');
const installed = new Map<string, any>();
let plane: ControlPlane;
let guard: Guard;

beforeAll(async () => {
  plane = await startControlPlane();
  guard = await startGuard({ plane });
  await registerWebhook(plane, guard);
  const install = async ({ name, old, harmed, unharmed }) => {
    const crd = await installCrd(plane, testCrd({ spec: old }));
    await Promise.all([
      createObject(plane, crd, 'spared', unharmed),
      harmed && createObject(plane, crd, 'harmed', harmed),
    ]);
    installed.set(name, crd);
  };
  await Promise.all(cases.map(install));
});
afterAll(async () => {
  await guard?.stop();
  await plane?.stop();
});

test.each(cases)('$name', async ({ name, rule, new: spec, harmed }) => {
  const crd = installed.get(name);
  const update = async () => {
    const { status, body, warnings } = await updateCrd(plane, testCrd({ group: crd.spec.group, spec }), {
      dryRun: true,
    });
    const text = [body.message, ...warnings].join('\n');
    return {
      status,
      rules: [...new Set(text.match(/(?<= )[a-z]+(?:-[a-z]+)+(?= v1 )/g))],
      named: text.match(/default\/\w+/g) ?? [],
    };
  };
  const unharmed = { status: rule === 'field-removed' ? 403 : 200, rules: rule ? [rule] : [], named: [] };

  expect(await update()).toEqual(
    harmed ? { status: 403, rules: [rule], named: ['default/harmed'] } : unharmed,
  );
  if (harmed) await ok(plane.api('DELETE', objectPath(crd, 'harmed')));
  expect(await update()).toEqual(unharmed);
});
