import { type Command, InvalidArgumentError, Option } from 'commander';
import { MILLISECOND, parseGoDuration } from '../schema/formats/time.ts';
import { type CheckOptions, withProposal } from './check.ts';

export interface ApplyOptions extends CheckOptions {
  dryRun?: boolean;
  /** In milliseconds. */
  timeout: number;
}

export function defineApply(program: Command): void {
  const command = program
    .command('apply')
    .option('--dry-run', 'check, and try each change on the API server, but store nothing')
    .addOption(
      new Option('--timeout <duration>', 'how long to wait until the CRDs are established')
        .argParser(parseTimeout)
        .default(60_000, '1m'),
    );
  withProposal(command)
    .summary('check, then install or upgrade the CRDs')
    .description(
      'Check, and change nothing if anything is denied. Then apply the CRDs server-side and wait until they are established. Of a chart it applies crds/, which Helm does not upgrade. It never deletes.',
    )
    .addHelpText(
      'after',
      '\nExamples:\n  crd-guard apply config/crd/\n  crd-guard apply nginx-stable/nginx-ingress --version 2.1.0 --release nginx -n ingress',
    )
    .action(async (location: string, options: ApplyOptions) => {
      const { runApply } = await import('../commands/apply.ts');
      await runApply(location, options);
    });
}

function parseTimeout(text: string): number {
  const duration = parseGoDuration(text);
  if (duration === undefined || duration < 0)
    throw new InvalidArgumentError('It must be a time such as 30s or 5m.');
  return Number(duration / MILLISECOND);
}
