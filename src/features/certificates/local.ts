import { randomUUID, X509Certificate } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { faultOf, isDueForRenewal, type Expectations, type KeyPair } from './inspect.ts';
import { AUTHORITY_NAME, issueAuthority, issueServing } from './issue.ts';

const YEAR_MS = 365 * 86_400_000;

/** A certificate for a server outside a cluster, kept in `directory` beside the `ca.crt` that clients trust. */
export async function localCertificate(
  directory: string,
  hosts: string[],
): Promise<{ cert: string; key: string }> {
  const names = [...new Set(['localhost', '127.0.0.1', '::1', ...hosts])];
  mkdirSync(directory, { recursive: true });
  const authority = await reuseOrIssue(join(directory, 'ca'), {}, () => issueAuthority(10 * YEAR_MS));
  return reuseOrIssue(join(directory, 'tls'), { hosts: names, signedBy: authority.cert }, () =>
    issueServing(authority, names, YEAR_MS),
  );
}

async function reuseOrIssue(
  stem: string,
  expectations: Expectations,
  issue: () => Promise<KeyPair>,
): Promise<KeyPair> {
  const reusable = (): KeyPair | undefined => {
    const pair = { cert: readOrEmpty(`${stem}.crt`), key: readOrEmpty(`${stem}.key`) };
    if (isForeign(pair.cert)) {
      throw new Error(
        `${stem}.crt was not made by crd-guard, so it is not replaced. Move it away, or serve it with --tls-cert and --tls-key.`,
      );
    }
    return faultOf(pair, expectations) || isDueForRenewal(pair.cert) ? undefined : pair;
  };
  const existing = reusable();
  if (existing) return existing;
  const pair = await issue();
  // Issuing is slow, and a server that started at the same moment may have finished first.
  const raced = reusable();
  if (raced) return raced;
  replaceFile(`${stem}.key`, pair.key, 0o600);
  replaceFile(`${stem}.crt`, pair.cert, 0o644);
  return pair;
}

function isForeign(cert: string): boolean {
  try {
    return !new X509Certificate(cert).issuer.startsWith(`CN=${AUTHORITY_NAME}`);
  } catch {
    return false;
  }
}

function readOrEmpty(file: string): string {
  return existsSync(file) ? readFileSync(file, 'utf8') : '';
}

/** A new file, so that the mode holds even where the old one had another. */
function replaceFile(file: string, content: string, mode: number): void {
  const temporary = `${file}.${randomUUID()}`;
  writeFileSync(temporary, content, { mode });
  renameSync(temporary, file);
}
