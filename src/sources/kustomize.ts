// A project's config/crd often holds patches beside its CRDs. Only kustomize knows which apply, and what they make.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import type { Crd } from '../crd/types.ts';
import { crdsIn } from './crds.ts';
import type { Source } from './files.ts';
import { type InputOptions, revisionPathOf } from './input.ts';
import { noteSource } from './origin.ts';
import { GitRevision } from './revision.ts';
import { MAX_FILE_BYTES } from './yaml.ts';

/** The CRDs that `kubectl kustomize` makes of a folder, or `undefined` if it has no kustomization. */
export async function buildKustomization(
  location: string,
  sources: Source[],
  { scratch, onNote }: Pick<InputOptions, 'scratch' | 'onNote'>,
): Promise<Map<string, Crd> | undefined> {
  if (!sources.some(({ name }) => /(^|[/\\:])kustomization\.ya?ml$/.test(name))) return undefined;
  const revisionPath = revisionPathOf(location);
  const folder = revisionPath ? scratch() : location;
  if (revisionPath) {
    const revision = new GitRevision(revisionPath.ref, onNote);
    await revision.copy(revisionPath.path, folder).finally(() => revision.close());
  }
  const { stdout } = await promisify(execFile)('kubectl', ['kustomize', '--', folder], {
    maxBuffer: MAX_FILE_BYTES,
  }).catch(({ code, stderr }: { code: unknown; stderr?: string }) => {
    throw new Error(
      `${location}: has kustomize patches, and \`kubectl kustomize\` failed: ${stderr?.trim() || String(code)}`,
    );
  });
  const crds = crdsIn([{ name: location, text: stdout }]);
  for (const [name, crd] of crds) {
    noteSource(
      crd,
      sources.find(({ text }) => text.includes(name) && text.includes('plural')),
    );
  }
  return crds;
}
