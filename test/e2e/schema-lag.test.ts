import { afterAll, beforeAll, expect, test } from 'vitest';
import {
  createObject,
  crdPath,
  installCrd,
  objectOf,
  ok,
  startControlPlane,
  startGuard,
  testCrd,
  testReview,
} from '../harness/index.ts';

let plane, guard;
beforeAll(async () => {
  plane = await startControlPlane();
  guard = await startGuard({ plane });
});
afterAll(async () => {
  await guard?.stop();
  await plane?.stop();
});

// A wide schema keeps the API server longer on the old one.
const padding = Object.fromEntries(Array.from({ length: 2000 }, (_, index) => [`field${index}`, 'string']));

test.concurrent.for([1, 2, 3])('a review right after a change sees what it reveals (%i)', async () => {
  const crd = await installCrd(plane, testCrd());
  await createObject(plane, crd, 'one', { size: 1 });
  const withSpec = (fields) => testCrd({ group: crd.spec.group, spec: objectOf({ ...padding, ...fields }) });
  const change = (fields) => ok(plane.api('PATCH', crdPath(crd), { spec: withSpec(fields).spec }));

  const hiding = await change({ color: 'string' });
  const retyped = await guard.review(testReview(hiding, withSpec({ color: 'integer' })));
  expect(retyped.allowed).toBe(true);

  const showing = await change({ color: 'string', size: 'integer' });
  const { status } = await guard.review(testReview(showing, withSpec({ color: 'string' })));
  expect(status.message).toContain('1 of 1 object (default/one)');
});
