import { type Command, InvalidArgumentError } from 'commander';
import { type GuardOptions, parseDuration, withGuard } from './guard-options.ts';

export interface PauseOptions extends GuardOptions {
  /** Milliseconds. */
  for: number;
  reason?: string;
  allowDeletion?: boolean;
}

const LONGEST_PAUSE = '7d';

export function definePause(program: Command): void {
  const pause = program
    .command('pause')
    .summary('audit instead of enforce, for a while')
    .description(
      'Audit instead of enforce, for a while. Changes that lose data go through, with a warning, on all replicas by the time this returns.',
    )
    .requiredOption('--for <duration>', `how long, such as 30m or 1h; at most ${LONGEST_PAUSE}`, parseLength)
    .option('--reason <text>', 'why; shown in warnings and kept in the history', parseReason)
    .option('--allow-deletion', 'also let CRDs be deleted, with all their objects');
  withGuard(pause, 'only these CRDs')
    .addHelpText(
      'after',
      "\nExample:\n  crd-guard pause --for 1h --crd '*.keda.sh' --reason 'rolling KEDA back'",
    )
    .action(async (options: PauseOptions) => {
      const { runPause } = await import('../commands/pause.ts');
      await runPause(options);
    });

  withGuard(program.command('resume'), 'only the pauses whose own glob this matches')
    .description('end pauses before their time')
    .action(async (options: GuardOptions) => {
      const { runResume } = await import('../commands/pause.ts');
      await runResume(options);
    });
}

function parseLength(text: string): number {
  const length = parseDuration(text);
  if (length > parseDuration(LONGEST_PAUSE)) {
    throw new InvalidArgumentError(
      `It must be at most ${LONGEST_PAUSE}. For longer, use an exception in the policy, or audit mode.`,
    );
  }
  return length;
}

function parseReason(text: string): string {
  if (!text.trim()) throw new InvalidArgumentError('It must not be empty.');
  return text.trim();
}
