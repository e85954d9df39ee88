const LABEL = /^[a-z\d](?:[-a-z\d]*[a-z\d])?$/;

export function isDnsLabel(text: string): boolean {
  return text.length <= 63 && LABEL.test(text);
}

/** Kubernetes limits the whole name, and not each label. */
export function isDnsSubdomain(text: string): boolean {
  return text.length <= 253 && text.split('.').every((label) => LABEL.test(label));
}

/** Made on first use: as literals, their Unicode classes would add milliseconds to the start-up of every command. */
function compileHostLabels(): Record<'sole' | 'inner' | 'top', RegExp> {
  const character = String.raw`[\d\p{S}\p{L}]`;
  const whole = (pattern: string): RegExp => new RegExp(`^${pattern}$`, 'u');
  return {
    sole: whole(`${character}-?${character}*`),
    inner: whole(`${character}(?:(?:-|${character})*${character})?`),
    top: whole(String.raw`\p{L}{2,}`),
  };
}
let hostLabels: ReturnType<typeof compileHostLabels> | undefined;

/** The `hostname` format. A name with no dot may have a dash in second place only. */
export function isHostname(text: string): boolean {
  if (Buffer.byteLength(text) > 255) return false;
  const labels = text.split('.');
  if (labels.some((label) => Buffer.byteLength(label) > 63)) return false;
  const last = labels.pop() ?? '';
  const { sole, inner, top } = (hostLabels ??= compileHostLabels());
  if (labels.length === 0) return sole.test(last);
  return top.test(last) && labels.every((label) => inner.test(label));
}
