import type { Crd } from '../crd/types.ts';
import { convertsByWebhook } from '../crd/versions.ts';
import type { Rule } from './types.ts';

export const conversionChanged: Rule = {
  id: 'conversion-changed',
  kind: 'notice',
  action: 'warn',
  *onUpdate({ before, after }) {
    const [from, to] = [webhookAddress(before), webhookAddress(after)];
    if (from !== to) yield { message: { key: 'conversion-changed', from, to } };
  },
};

function webhookAddress(crd: Crd): string | null {
  if (!convertsByWebhook(crd)) return null;
  const { url, service } = crd.spec.conversion?.webhook?.clientConfig ?? {};
  return url ?? `${service?.namespace}/${service?.name}:${service?.port ?? 443}${service?.path || '/'}`;
}
