import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { admit } from '../../../src/admission/admit.ts';
import { crdEndpoint } from '../../../src/admission/crd-endpoint.ts';
import { DEFAULT_POLICY } from '../../../src/policy/policy.ts';
import { fieldRemoved } from '../../../src/rules/field-removed.ts';
import { testCrd, testReview } from '../../harness/fixtures.ts';

/** The reply to an update that changes nothing. */
async function replyWith(feature, { mode = 'enforce', timeoutMs = 10_000, recall = (): any => ({}) } = {}) {
  const context: any = { mode, policy: DEFAULT_POLICY, recall };
  const crd = testCrd();
  return (await admit(crdEndpoint(context), context, [feature])(testReview(crd, crd), timeoutMs)).response;
}

const denying = {
  beforeReply: ({ verdicts: [verdict] }, _deadline, applyWaivers) =>
    applyWaivers([
      {
        ...verdict,
        judgements: [{ finding: { rule: fieldRemoved, message: { key: 'pruned' } }, action: 'deny' }],
      },
    ]),
};

test('the reply waits for the hook, and shows its notes', async () => {
  const beforeReply = ({ verdicts }) =>
    sleep(
      20,
      verdicts.map((verdict) => ({ ...verdict, notes: ['saved'] })),
    );
  expect(await replyWith({ beforeReply })).toMatchObject({
    allowed: true,
    warnings: [expect.stringMatching(/: saved$/)],
  });
});

test('the hook can deny, except in audit mode', async () => {
  expect(await replyWith(denying)).toMatchObject({ allowed: false, status: { code: 403 } });
  expect(await replyWith(denying, { mode: 'audit' })).toMatchObject({
    allowed: true,
    warnings: [expect.stringContaining('would be denied')],
  });
});

test('a hook that never ends cannot hold the reply, and nothing is approved', async () => {
  expect(await replyWith({ beforeReply: () => new Promise(() => {}) }, { timeoutMs: 100 })).toMatchObject({
    allowed: false,
    status: { message: expect.stringContaining('time ran out') },
  });
});

test('nor can a review that ignores its deadline', async () => {
  expect(await replyWith({}, { timeoutMs: 100, recall: () => new Promise(() => {}) })).toMatchObject({
    allowed: false,
    status: { message: expect.stringContaining('time ran out') },
  });
});
