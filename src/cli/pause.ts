import { type Command, InvalidArgumentError } from 'commander';
import type { PauseRequest } from '../features/pause/change.ts';
import { describePause } from '../report/pause.ts';
import { type GuardOptions, parseLength, withGuard } from './guard-options.ts';
import { connect } from './options.ts';
import { withProgress } from './progress.ts';

const LONGEST_PAUSE = '7d';

const print = (line: string): boolean => process.stdout.write(`${line}\n`);

export function definePause(program: Command): void {
  const command = program
    .command('pause')
    .summary('audit instead of enforce, for a while')
    .description(
      'Audit instead of enforce, for a while. Changes that lose data go through, with a warning, on all replicas by the time this returns.',
    )
    .requiredOption(
      '--for <duration>',
      `how long, such as 30m or 1h; at most ${LONGEST_PAUSE}`,
      parsePauseLength,
    )
    .option('--reason <text>', 'why; shown in warnings and kept in the history', parseReason)
    .option('--allow-deletion', 'also let CRDs be deleted, with all their objects');
  withGuard(command, 'only these CRDs')
    .addHelpText(
      'after',
      "\nExample:\n  crd-guard pause --for 1h --crd '*.keda.sh' --reason 'rolling KEDA back'",
    )
    .action(async (flags: PauseRequest & GuardOptions) => {
      const { pause } = await import('../commands/pause.ts');
      const client = await connect(flags);
      const { namespace, pauses } = await withProgress((progress) => pause(client, { ...flags, progress }));
      for (const one of pauses) print(`Paused in namespace ${namespace}: ${describePause(one)}`);
      if (!flags.allowDeletion) print('Deleting a CRD that has objects is still denied.');
      print('`crd-guard resume` ends it sooner.');
    });

  withGuard(program.command('resume'), 'only the pauses whose own glob this matches')
    .description('end pauses before their time')
    .action(async (flags: GuardOptions) => {
      const { resume } = await import('../commands/pause.ts');
      const client = await connect(flags);
      const { namespace, pauses } = await withProgress((progress) => resume(client, { ...flags, progress }));
      for (const { pause, hasEnded } of pauses)
        print(`${hasEnded ? 'Ended' : 'Still paused'}: ${describePause(pause)}`);
      if (pauses.every(({ hasEnded }) => hasEnded)) print(`No pause is in force in namespace ${namespace}.`);
    });
}

function parsePauseLength(text: string): number {
  const length = parseLength(text);
  if (length > parseLength(LONGEST_PAUSE)) {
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
