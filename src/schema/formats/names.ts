const LABEL = /^[a-z\d](?:[-a-z\d]*[a-z\d])?$/;

export function isDnsLabel(text: string): boolean {
  return text.length <= 63 && LABEL.test(text);
}

/** Kubernetes limits the whole name, and not each label. */
export function isDnsSubdomain(text: string): boolean {
  return text.length <= 253 && text.split('.').every((label) => LABEL.test(label));
}

const SOLE_LABEL = /^[\d\p{S}\p{L}]-?[\d\p{S}\p{L}]*$/u;
const INNER_LABEL = /^[\d\p{S}\p{L}](?:[-\d\p{S}\p{L}]*[\d\p{S}\p{L}])?$/u;
const TOP_LABEL = /^\p{L}{2,}$/u;

/** The `hostname` format. A name with no dot may have a dash in second place only. */
export function isHostname(text: string): boolean {
  if (Buffer.byteLength(text) > 255) return false;
  const labels = text.split('.');
  if (labels.some((label) => Buffer.byteLength(label) > 63)) return false;
  const last = labels.pop() ?? '';
  if (labels.length === 0) return SOLE_LABEL.test(last);
  return TOP_LABEL.test(last) && labels.every((label) => INNER_LABEL.test(label));
}
