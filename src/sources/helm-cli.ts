import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { MAX_FILE_BYTES } from './yaml.ts';

export interface HelmSettings {
  program: string;
  /** Given to every command: the cluster and the namespace. */
  flags: string[];
  env: NodeJS.ProcessEnv;
}

/** Helm ran, and refused. */
export class HelmError extends Error {}

const MAX_ERROR_LENGTH = 2000;

/** The user's own helm, run with no shell. */
export class Helm {
  constructor(private readonly settings: HelmSettings) {}

  /** Returns what it printed. No operand is ever read as a flag. */
  async run(command: string[], operands: string[], input?: string): Promise<string> {
    const { program, flags, env } = this.settings;
    const args = [...command, ...flags, '--', ...operands];
    const running = promisify(execFile)(program, args, { env, maxBuffer: MAX_FILE_BYTES });
    // Helm may exit without reading its input.
    running.child.stdin?.on('error', () => {}).end(input);
    try {
      return (await running).stdout;
    } catch (error) {
      // Node's own message repeats the arguments, and with them the values.
      const { code, stderr = '' } = error as { code?: string | number; stderr?: string };
      if (typeof code === 'string') {
        throw new Error(
          `cannot run ${program} (${code}). A chart needs Helm 3.13 or later, on PATH or in --helm.`,
        );
      }
      const cause = stderr.slice(Math.max(0, stderr.search(/^Error: /m))).trim();
      throw new HelmError(`helm ${command[0]} failed: ${cause.slice(0, MAX_ERROR_LENGTH)}`);
    }
  }

  async version(): Promise<{ major: number; minor: number }> {
    const [, major, minor] = /(\d+)\.(\d+)/.exec(await this.run(['version', '--short'], [])) ?? [];
    return { major: Number(major), minor: Number(minor) };
  }
}
