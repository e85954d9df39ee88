import parse from 'semver/functions/parse.js';
import type SemVer from 'semver/classes/semver.js';

/** Whether a chart or product version goes down. Text that is no version, such as `latest`, has no order. */
export function isDowngrade(before: string, after: string): boolean {
  const [old, next] = [parseVersion(before), parseVersion(after)];
  if (!old || !next) return false;
  const order =
    next.semver.compareMain(old.semver) || next.revision - old.revision || next.semver.comparePre(old.semver);
  return order < 0;
}

/** Beyond semver, a product may add a fourth number (`24.3.2.23`) or a word (`1.2.0.Final`). */
function parseVersion(text: string): { semver: SemVer; revision: number } | null {
  // Labels cannot hold `+`, so Helm writes `_` before build metadata, which has no bearing on order.
  const match =
    /^v?(\d+)(?:\.(\d+))?(?:\.(\d+)(?:\.(\d+)|\.[a-z][a-z\d]*)?)?(?:-([\w.-]*?))?(?:[+_].*)?$/i.exec(
      text.trim(),
    );
  if (!match) return null;
  const [, major = '', minor, patch, revision = 0, prerelease = ''] = match;
  // A long bare number may as well be a commit hash.
  if (minor === undefined && major.length > 4) return null;
  const core = [major, minor, patch].map((part) => Number(part ?? 0)).join('.');
  const identifiers = prerelease
    .split(/[.-]/)
    .filter((part) => !isCommitHash(part))
    // `rc10` follows `rc9`, whatever strict semver says.
    .flatMap((part) => part.match(/\d+|\D+/g) ?? [])
    .map((part) => part.replace(/^0+(?=\d)/, ''));
  const semver = parse(prerelease ? `${core}-${identifiers.join('.') || '0'}` : core);
  return semver && { semver, revision: Number(revision) };
}

function isCommitHash(text: string): boolean {
  return /^g?[\da-f]{7,40}$/.test(text) && /\D/.test(text);
}
