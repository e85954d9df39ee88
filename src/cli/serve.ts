import { type Command, InvalidArgumentError, Option } from 'commander';
import type { Mode } from '../server/feature.ts';
import { type PolicyOptions, withPolicy } from './options.ts';

export interface ServeOptions extends PolicyOptions {
  host: string;
  port: number;
  mode: Mode;
  tlsCert?: string;
  tlsKey?: string;
  kubeconfig?: string;
  namespace?: string;
}

export function defineServe(program: Command): void {
  withPolicy(program.command('serve'))
    .description('run the admission webhook over HTTPS')
    .option('--host <address>', 'address to listen on', '127.0.0.1')
    .option('--port <number>', 'port to listen on', parsePort, 8443)
    .addOption(
      new Option('--mode <mode>', 'audit denies nothing').choices(['enforce', 'audit']).default('enforce'),
    )
    .option('--tls-cert <file>', 'serving certificate (default: one made in ./certs)')
    .option('--tls-key <file>', 'its private key')
    .option('--kubeconfig <file>', "cluster to look at (default: the pod's, or none)")
    .option('--namespace <name>', "where the guard keeps its state (default: the pod's or the context's)")
    .action(async (options: ServeOptions) => {
      const { runServe } = await import('./run/serve.ts');
      await runServe(options);
    });
}

function parsePort(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError('It must be from 0 to 65535.');
  return Number(text);
}
