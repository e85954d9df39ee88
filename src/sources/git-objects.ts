// One `git cat-file --batch`, which answers for any number of objects: a process for each would cost more than a diff.
import { spawn } from 'node:child_process';
import { MAX_FILE_BYTES } from './yaml.ts';

export interface GitObject {
  id: string;
  /** `blob` or `tree`. */
  type: string;
  bytes: Buffer;
}

export interface TreeEntry {
  name: string;
  id: string;
  kind: 'file' | 'folder' | 'link' | 'submodule';
}

const KINDS: Record<string, TreeEntry['kind']> = {
  '40000': 'folder',
  '120000': 'link',
  '160000': 'submodule',
};

export class GitObjects {
  private readonly git = spawn('git', ['cat-file', '--batch', '--follow-symlinks']);
  private readonly output = this.git.stdout[Symbol.asyncIterator]() as AsyncIterator<Buffer, undefined>;
  private readonly closed = new Promise((resolve) => this.git.on('close', resolve));
  private unread: Buffer = Buffer.alloc(0);
  private lastAnswer: Promise<GitObject | undefined> = Promise.resolve(undefined);
  private complaint = '';

  constructor() {
    this.git.on('error', ({ code }: NodeJS.ErrnoException) => (this.complaint = `cannot run git (${code})`));
    this.git.stderr.on('data', (chunk: Buffer) => (this.complaint += chunk.toString()));
    // That git has ended shows on its output.
    this.git.stdin.on('error', () => {});
  }

  /** The object of a name such as `v1:crds`. A link that leads out of the repository, or nowhere, has none. */
  read(name: string): Promise<GitObject | undefined> {
    if (/[\r\n]/.test(name)) return Promise.resolve(undefined);
    this.git.stdin.write(`${name}\n`);
    return (this.lastAnswer = this.lastAnswer.then(() => this.nextAnswer()));
  }

  close(): void {
    this.git.stdin.end();
    this.git.stdout.destroy();
  }

  private async nextAnswer(): Promise<GitObject | undefined> {
    while (!this.unread.includes('\n')) await this.fill(this.unread.length + 1);
    const header = (await this.take(this.unread.indexOf('\n') + 1)).toString();
    const [, id, type = '', size] = /^(?:([\da-f]+) )?(\w+) (\d+)\n$/.exec(header) ?? [];
    if (size === undefined) return undefined;
    if (Number(size) > MAX_FILE_BYTES)
      throw new Error(`a file is larger than the limit of ${MAX_FILE_BYTES / 2 ** 20} MiB`);
    const bytes = (await this.take(Number(size) + 1)).subarray(0, -1);
    return id === undefined ? undefined : { id, type, bytes };
  }

  private async take(length: number): Promise<Buffer> {
    if (this.unread.length < length) await this.fill(length);
    const taken = this.unread.subarray(0, length);
    this.unread = this.unread.subarray(length);
    return taken;
  }

  private async fill(length: number): Promise<void> {
    const chunks = [this.unread];
    for (let size = this.unread.length; size < length;) {
      const { value } = await this.output.next();
      if (!value) {
        await this.closed;
        throw new Error(this.complaint.replace(/^fatal: /, '').trim() || 'git ended early');
      }
      chunks.push(value);
      size += value.length;
    }
    this.unread = Buffer.concat(chunks);
  }
}

/** A tree is a run of `MODE NAME\0` and the entry's id in binary. */
export function entriesOf({ id, bytes }: GitObject): TreeEntry[] {
  const entries: TreeEntry[] = [];
  for (let at = 0; at < bytes.length;) {
    const [space, end] = [bytes.indexOf(' ', at), bytes.indexOf(0, at)];
    const kind = KINDS[bytes.toString('latin1', at, space)] ?? 'file';
    at = end + 1 + id.length / 2;
    entries.push({
      kind,
      name: bytes.toString('utf8', space + 1, end),
      id: bytes.toString('hex', end + 1, at),
    });
  }
  // git itself checks out no such name.
  return entries.filter(({ name }) => !/^\.\.?$|[/\\]/.test(name));
}
