// Runs a kubeconfig's credential plugin, by the protocol client.authentication.k8s.io.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { isatty } from 'node:tty';
import type { ClusterEntry, PluginEntry } from './kubeconfig.ts';
import type { Environment } from './proxy.ts';

export interface PluginCredentials {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
  expirationTimestamp?: string;
}

/** Plugins of several contexts take turns at the terminal. */
let terminal: Promise<unknown> = Promise.resolve();

export async function runPlugin(
  plugin: PluginEntry,
  cluster: ClusterEntry,
  environment: Environment,
): Promise<PluginCredentials> {
  const { command, apiVersion, interactiveMode, env = [] } = plugin;
  if (!command) throw new Error('its credential plugin has no command');
  const interactive = interactiveMode !== 'Never' && isatty(0);
  if (interactiveMode === 'Always' && !interactive) {
    throw new Error(`${command} needs a terminal, and standard input is not one`);
  }
  const spec = { interactive, cluster: plugin.provideClusterInfo ? describeCluster(cluster) : undefined };
  const variables = {
    ...environment,
    ...Object.fromEntries(env.map(({ name, value }) => [name, value ?? ''])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion, spec }),
  };
  const run = (): Promise<string> => outputOf({ ...plugin, command }, variables, interactive);
  const output = interactive ? terminal.then(run, run) : run();
  if (interactive) terminal = output;
  return parseCredentials(await output, command);
}

async function outputOf(
  { command, args = [], installHint = '' }: PluginEntry & { command: string },
  env: Environment,
  interactive: boolean,
): Promise<string> {
  // A plugin asks the user to log in on standard error.
  const child = spawn(command, args, { env, stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'] });
  const [output] = await Promise.all([text(child.stdout), once(child, 'close')]).catch(
    ({ code }: NodeJS.ErrnoException) => {
      throw new Error(`cannot run ${command} (${code})\n${installHint}`);
    },
  );
  if (child.exitCode !== 0)
    throw new Error(`${command} failed (${child.signalCode ?? `exit status ${child.exitCode}`})`);
  return output;
}

function parseCredentials(output: string, command: string): PluginCredentials {
  try {
    const { status } = JSON.parse(output) as { status: PluginCredentials };
    if (status.token || (status.clientCertificateData && status.clientKeyData)) return status;
  } catch {
    // The parser's error would quote the output, which may be a token.
  }
  throw new Error(`${command} printed no ExecCredential with a token, or with a certificate and its key`);
}

function describeCluster({ extensions, 'certificate-authority': caFile, ...cluster }: ClusterEntry): object {
  return {
    ...(caFile && { 'certificate-authority-data': readFileSync(caFile, 'base64') }),
    ...cluster,
    config: extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension ?? null,
  };
}
