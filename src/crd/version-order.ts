import compare from 'semver/functions/compare.js';
import parse from 'semver/functions/parse.js';
import type SemVer from 'semver/classes/semver.js';

/** Whether a chart or product version goes down. Text that is no version, such as `latest`, has no order. */
export function isDowngrade(before: string, after: string): boolean {
  const [old, next] = [parseVersion(before), parseVersion(after)];
  return old !== null && next !== null && compare(next, old) < 0;
}

function parseVersion(text: string): SemVer | null {
  // Labels cannot hold `+`, so Helm writes `_` before build metadata, which has no bearing on order.
  const match = /^v?(\d+)(?:\.(\d+))?(?:\.(\d+))?(?:-([\w.-]*?))?(?:[+_].*)?$/i.exec(text.trim());
  if (!match) return null;
  const [, major = '', minor, patch, prerelease = ''] = match;
  // A long bare number may as well be a commit hash.
  if (minor === undefined && major.length > 4) return null;
  const core = [major, minor, patch].map((part) => Number(part ?? 0)).join('.');
  const identifiers = prerelease
    .split(/[.-]/)
    .filter((part) => !isCommitHash(part))
    // `rc10` follows `rc9`, whatever strict semver says.
    .flatMap((part) => part.match(/\d+|\D+/g) ?? [])
    .map((part) => part.replace(/^0+(?=\d)/, ''));
  return parse(prerelease ? `${core}-${identifiers.join('.') || '0'}` : core);
}

function isCommitHash(text: string): boolean {
  return /^g?[\da-f]{7,40}$/.test(text) && /\D/.test(text);
}
