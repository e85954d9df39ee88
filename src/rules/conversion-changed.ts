import type { Crd } from '../crd/types.ts';
import { convertsByWebhook } from '../crd/versions.ts';
import type { Rule } from './types.ts';

export const conversionChanged: Rule = {
  id: 'conversion-changed',
  kind: 'notice',
  action: 'warn',
  advice: 'Check that objects can still be listed in every served version.',
  *onUpdate({ before, after }) {
    const [old, next] = [describeConversion(before), describeConversion(after)];
    if (old !== next) yield { summary: `conversion goes from ${old} to ${next}` };
  },
};

function describeConversion(crd: Crd): string {
  if (!convertsByWebhook(crd)) return 'None';
  const { url, service } = crd.spec.conversion?.webhook?.clientConfig ?? {};
  const endpoint =
    url ?? `${service?.namespace}/${service?.name}:${service?.port ?? 443}${service?.path || '/'}`;
  return `the webhook at ${endpoint}`;
}
