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
    else if (from && losesCertificate(caBundle(before), caBundle(after))) {
      yield { message: { key: 'ca-bundle-removed' }, advice: { key: 'advise-ca-bundle' } };
    }
  },
};

function caBundle({ spec }: Crd): string {
  return Buffer.from(spec.conversion?.webhook?.clientConfig?.caBundle ?? '', 'base64')
    .toString()
    .trim();
}

/** Manifests leave the bundle to an injector, and have none or a placeholder. */
function losesCertificate(before: string, after: string): boolean {
  const holdsOne = (bundle: string): boolean => bundle.includes('BEGIN CERTIFICATE');
  return holdsOne(before) ? !holdsOne(after) : before !== '' && after === '';
}

function webhookAddress(crd: Crd): string | null {
  if (!convertsByWebhook(crd)) return null;
  const { url, service } = crd.spec.conversion?.webhook?.clientConfig ?? {};
  return url ?? `${service?.namespace}/${service?.name}:${service?.port ?? 443}${service?.path || '/'}`;
}
