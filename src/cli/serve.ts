import { type Command, InvalidArgumentError, Option } from 'commander';
import type { ServeSettings } from '../server/settings.ts';
import { durationIn, loadPolicy, type PolicyOptions, withPolicy } from './options.ts';

interface ServeFlags extends ServeSettings, PolicyOptions {
  kubeconfig?: string;
}

const HOUR_MS = 3_600_000;
/** Shorter lives leave no time to rotate, and longer ones overflow a certificate's dates. */
const LIFETIME_RANGE = { minMs: 10_000, maxMs: 876_000 * HOUR_MS, text: 'from 10s to 876000h' };
const RETENTION_RANGE = { minMs: 1000, maxMs: Infinity, text: 'a duration of at least 1s, such as 7d' };
const DELAY_RANGE = { minMs: 0, maxMs: HOUR_MS, text: 'from 0s to 1h' };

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
    .option('--client-ca <file>', 'take reviews only from callers with a client certificate from this CA')
    .option(
      '--client-name <name>',
      'common name that the client certificate must have; may be repeated',
      (name: string, names: string[] | undefined) => [...(names ?? []), name],
    )
    .addOption(duration('--shutdown-delay', 'how long to go on serving after SIGTERM', '0s', DELAY_RANGE))
    .addOption(duration('--snapshot-retention', 'how long snapshots are kept', '7d', RETENTION_RANGE))
    .addOption(
      new Option('--snapshot-max-size <size>', 'what all snapshots may take in etcd')
        .argParser(parseSize)
        .default(parseSize('128Mi'), '128Mi'),
    )
    .optionsGroup('Set by the chart:')
    .addOption(
      new Option(
        '--webhook <name>',
        'ValidatingWebhookConfiguration, and Service, whose caBundle and secret path to maintain',
      ).conflicts(['tlsCert', 'tlsKey']),
    )
    .option('--identity-secret <name>', 'Secret in which the replicas share their certificate and that path')
    .option(
      '--tls-secret <name>',
      "Secret to take the certificate from (default: the guard's own CA issues it)",
    )
    .addOption(
      duration('--tls-lifetime', 'life of a certificate that the guard issues', '2160h', LIFETIME_RANGE),
    )
    .addOption(duration('--ca-lifetime', "life of the guard's own CA", '87600h', LIFETIME_RANGE))
    .option('--reader-role <name>', 'ClusterRole to keep at list and watch on the API groups of all CRDs')
    .option('--authorize-releases', 'judge only the CRDs that the sender of a Helm release has rights on')
    .option(
      '--ungated-namespaces <names>',
      'namespaces whose Helm releases the gate is not sent, with commas between',
      (names: string) => names.split(','),
    )
    .action(runServe);
}

async function runServe(flags: ServeFlags): Promise<void> {
  // Until it listens there is nothing to drain. As process 1 of a container, it has no default way to stop.
  let shutDown = (): Promise<void> => Promise.resolve();
  for (const signal of ['SIGINT', 'SIGTERM']) {
    process.once(signal, () => void shutDown().then(() => process.exit()));
  }
  const { serve } = await import('../server/serve.ts');
  const { connectInPod, connectWithKubeconfig } = await import('../kube/connect.ts');
  const { kubeconfig } = flags;
  const policy = await loadPolicy(flags);
  // Never a kubeconfig that happens to lie around: it may be production's.
  const client =
    kubeconfig === undefined ? connectInPod(process.env) : connectWithKubeconfig([kubeconfig], process.env);
  shutDown = await serve({ policy, client }, flags);
}

function parsePort(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError('It must be from 0 to 65535.');
  return Number(text);
}

function parseSize(text: string): number {
  const [, amount, unit] = /^([1-9]\d{0,6})([KMG])i$/.exec(text) ?? [];
  if (!unit) throw new InvalidArgumentError('It must be a whole number of Ki, Mi or Gi, such as 128Mi.');
  return Number(amount) * 1024 ** ('KMG'.indexOf(unit) + 1);
}

function duration(flag: string, description: string, fallback: string, range: typeof DELAY_RANGE): Option {
  const parse = durationIn(range.minMs, range.maxMs, range.text);
  return new Option(`${flag} <duration>`, description).argParser(parse).default(parse(fallback), fallback);
}
