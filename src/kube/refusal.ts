import type { KubeError } from './errors.ts';

/** The API server's message may quote the object, so only names are taken from it. */
export function describeRefusal(error: KubeError): string {
  const [, admission] = /((?:webhook|ValidatingAdmissionPolicy) ["'][\w.-]+["'])/.exec(error.message) ?? [];
  if (admission)
    return `${error.message.includes('failed calling') ? 'no answer from' : 'denied by'} ${admission}`;
  if (error.message.includes('conversion webhook')) return 'the conversion webhook does not work';
  const [, verb, resource] = /cannot (\w+) resource "([\w./-]+)"/.exec(error.message) ?? [];
  if (error.status === 403 && verb) return `you may not ${verb} ${resource}`;
  if (error.status === 403 && error.message.includes('exceeded quota')) return 'a ResourceQuota is used up';
  if (error.status === 404) return 'its namespace no longer exists';
  if (error.message.includes('strict decoding error')) return 'the CRD prunes some of its fields';
  if (error.status === 409) return 'another client keeps changing it';
  const { details } = error.details as { details?: { causes?: { field?: string }[] } };
  const fields = new Set(details?.causes?.flatMap(({ field }) => (field && field !== '<nil>' ? field : [])));
  if (fields.size > 0) return `invalid at ${[...fields].slice(0, 3).join(', ')}`;
  return `the API server answered ${error.status}`;
}
