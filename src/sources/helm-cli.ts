import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { promisify } from 'node:util';
import { Limiter } from '../util/limiter.ts';
import { MAX_FILE_BYTES } from './yaml.ts';

/** The helm program, what it runs with, and where. */
export interface HelmChoice {
  helm: string;
  environment: NodeJS.ProcessEnv;
  namespace?: string;
  kubeconfig?: string;
  context?: string;
  /** With a token, helm does not run the kubeconfig's plugin, whose prompt nobody would see. */
  token?: string;
}

/** Helm ran, and refused. */
export class HelmError extends Error {}

const MAX_ERROR_LENGTH = 2000;
/** Each takes 100 MiB or so, and a check on many clusters starts three for each. */
const processes = new Limiter(12);

/** The user's own helm, run with no shell. */
export class Helm {
  constructor(private readonly choice: HelmChoice) {}

  /** Returns what it printed. No operand is ever read as a flag. */
  async run(command: string[], operands: string[], input?: string): Promise<string> {
    const { helm: program, environment, namespace, kubeconfig, context, token } = this.choice;
    const flags = Object.entries({ namespace, kubeconfig, 'kube-context': context })
      .filter(([, value]) => value !== undefined)
      .map(([name, value]) => `--${name}=${value}`);
    // HELM_KUBECONTEXT and its kin would send helm to another cluster than the one that is checked.
    const env = Object.fromEntries(
      Object.entries(environment).filter(([name]) => !/^HELM_(KUBE|DEBUG$)/.test(name)),
    );
    await this.assertNotShadowed(command, operands.at(-1));
    const args = [...command, ...flags, '--', ...operands];
    const release = await processes.acquire(undefined);
    const running = promisify(execFile)(program, args, {
      env: { ...env, HELM_KUBETOKEN: token },
      maxBuffer: MAX_FILE_BYTES,
    });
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
    } finally {
      release();
    }
  }

  /** Helm 3 takes a path of the chart's name in place of the chart that `--repo` asks for, and says nothing. */
  private async assertNotShadowed(command: string[], chart = ''): Promise<void> {
    const isAskedOfRepository = command.some((flag) => flag.startsWith('--repo='));
    if (isAskedOfRepository && existsSync(chart) && (await this.version()).major < 4) {
      throw new Error(
        `${chart}: Helm 3 would read this local path and ignore --repo. Run the command from another folder.`,
      );
    }
  }

  async version(): Promise<{ major: number; minor: number }> {
    const [, major, minor] = /(\d+)\.(\d+)/.exec(await this.run(['version', '--short'], [])) ?? [];
    return { major: Number(major), minor: Number(minor) };
  }
}
