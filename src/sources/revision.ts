// Reads `REF:PATH`: a file or a folder as it is at a git revision. The work tree is never touched.
import { execFileSync } from 'node:child_process';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join, posix } from 'node:path';
import { mayHoldManifests, type Source } from './files.ts';
import { entriesOf, type GitObject, GitObjects } from './git-objects.ts';
import { decodeText } from './yaml.ts';

export interface RevisionPath {
  ref: string;
  /** From the repository's root or, after `./` or `../`, from the current folder. */
  path: string;
}

export class NotInRevision extends Error {}

interface File {
  path: string;
  bytes: Buffer;
}

/** The colon of a date, as in `main@{2027-01-04 10:00}:crds`, does not count. */
export function parseRevisionPath(location: string): RevisionPath | undefined {
  const [, ref, path = ''] = /^((?:[^:{]|\{[^}]*\})*):(?!\/\/)(.*)$/s.exec(location) ?? [];
  return ref === undefined
    ? undefined
    : { ref, path: path.replace(/(?<=.)\/+$/, '').replace(/^\.\.?$/, '$&/') };
}

/** The same path in the work tree, from the current folder. */
export function inWorkTree(path: string): string {
  if (/^\.\.?\//.test(path)) return posix.normalize(path);
  return posix.relative(`/${workTreePrefix()}`, `/${path}`) || '.';
}

/** The current folder, from the repository's root. */
export function workTreePrefix(): string {
  return execFileSync('git', ['rev-parse', '--show-prefix'], { encoding: 'utf8' }).replace(/\n$/, '');
}

export class GitRevision {
  private readonly git = new GitObjects();

  constructor(
    private readonly ref: string,
    private readonly onNote: (text: string) => void,
  ) {}

  close(): void {
    this.git.close();
  }

  async open(path: string): Promise<GitObject> {
    const location = `${this.ref}:${path}`;
    const found = await this.git.read(location).catch((error: Error) => {
      throw new Error(`${location}: no such file or folder. As a git revision: ${error.message}`);
    });
    if (found) return found;
    if (!this.ref || (await this.git.read(`${this.ref}^{tree}`))) {
      throw new NotInRevision(
        `${location}: the revision has no such path. It starts at the repository's root, or here with ./`,
      );
    }
    if (this.ref === 'HEAD') throw new NotInRevision(`${location}: there is no commit yet.`);
    throw new Error(`${location}: git has no revision ${this.ref}. A shallow clone must fetch it first.`);
  }

  /** The manifests at `path`, chosen as on disk. */
  async sources(path: string, root: GitObject): Promise<Source[]> {
    let base: string | undefined;
    const files = await this.files(path, root, mayHoldManifests);
    return files.map((file) => {
      const text = decodeText(file.bytes);
      const original = (): { file: string; text: string } => ({
        file: posix.join((base ??= inWorkTree(path)), file.path.slice(path.length)),
        text,
      });
      return { name: `${this.ref}:${file.path}`, text, original };
    });
  }

  /** Writes all that is at `path` to `target`, for a program that reads only from disk. */
  async copy(path: string, target: string): Promise<void> {
    for (const file of await this.files(path, await this.open(path), () => true)) {
      const copy = join(target, file.path.slice(path.length));
      await mkdir(dirname(copy), { recursive: true });
      await writeFile(copy, file.bytes);
    }
  }

  private async files(
    path: string,
    object: GitObject,
    wanted: (name: string, isFolder: boolean) => boolean,
    above: string[] = [],
  ): Promise<File[]> {
    if (object.type !== 'tree') return [{ path, bytes: object.bytes }];
    if (above.includes(object.id))
      throw new Error(`${this.ref}:${path}: a link leads back to its own folder`);
    const entries = entriesOf(object).filter(({ name, kind }) =>
      wanted(name, kind === 'folder' || kind === 'submodule'),
    );
    const found = await Promise.all(
      entries.map(async ({ name, kind, id }) => {
        const below = /^$|\/$/.test(path) ? path + name : `${path}/${name}`;
        const location = `${this.ref}:${below}`;
        if (kind === 'submodule') {
          this.onNote(`${location} is a submodule, and is not read.`);
          return [];
        }
        const entry = await this.git.read(kind === 'link' ? location : id);
        if (!entry)
          throw new Error(
            `${location}: ${kind === 'link' ? 'a link to nothing in the repository' : 'git lacks it'}`,
          );
        return this.files(below, entry, wanted, [...above, object.id]);
      }),
    );
    return found.flat();
  }
}
