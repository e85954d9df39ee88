import { type Command, Option } from 'commander';
import type { Format } from '../report/render.ts';
import { count } from '../util/text.ts';
import { type GuardOptions, parseLength, withGuard } from './guard-options.ts';
import { connect, withOutput } from './options.ts';
import { paint } from './output.ts';
import { printNote, withProgress } from './progress.ts';

interface HistoryFlags extends GuardOptions {
  output: Format;
  exceptions?: boolean;
  values?: boolean;
  /** Milliseconds. */
  since?: number;
}

export function defineHistory(program: Command): void {
  const command = withOutput(program.command('history'))
    .description('show what the guard denied or let through')
    .option('--exceptions', 'print a policy file with the exceptions that would let those changes through')
    .addOption(
      new Option('--values', "print those exceptions as the chart's values, after those that it has").implies(
        { exceptions: true },
      ),
    )
    .option('--since <duration>', 'only what was seen in this time, such as 12h or 30d', parseLength);
  withGuard(command, 'only these CRDs')
    .addHelpText('after', '\nExample:\n  crd-guard history --since 30d --exceptions > policy.yaml')
    .action(runHistory);
}

async function runHistory(flags: HistoryFlags): Promise<void> {
  const { history, standingExceptions } = await import('../commands/history.ts');
  const client = await connect(flags);
  const found = await withProgress((progress) => history(client, { ...flags, progress }));
  if (flags.exceptions) {
    const { renderExceptions, splitByExceptable } = await import('../features/history/exceptions.ts');
    const standing = flags.values ? await standingExceptions(client, flags.namespace) : [];
    process.stdout.write(renderExceptions(found.entries, flags.output, flags.values, standing));
    for (const { crd, rule } of splitByExceptable(found.entries).others)
      printNote(
        `No exception is made for ${rule} on ${crd}. Let such a change through once, with its token.`,
      );
  } else {
    const { renderHistory } = await import('../features/history/render.ts');
    process.stdout.write(renderHistory(found, flags.output, paint));
  }
  if (found.dropped > 0)
    printNote(`The history was full, and lacks ${count(found.dropped, 'older finding')}.`);
}
