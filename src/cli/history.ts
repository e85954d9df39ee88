import type { Command } from 'commander';
import type { Format } from '../report/render.ts';
import { type GuardOptions, parseDuration, withGuard } from './guard-options.ts';
import { withOutput } from './options.ts';

export interface HistoryOptions extends GuardOptions {
  output: Format;
  exceptions?: boolean;
  /** Milliseconds. */
  since?: number;
}

export function defineHistory(program: Command): void {
  const history = withOutput(program.command('history'))
    .description('show what the guard denied, or would have')
    .option('--exceptions', 'print a policy file with the exceptions that would let those changes through')
    .option('--since <duration>', 'only what was seen in this time, such as 12h or 30d', parseDuration);
  withGuard(history, 'only these CRDs')
    .addHelpText('after', '\nExample:\n  crd-guard history --since 30d --exceptions > policy.yaml')
    .action(async (options: HistoryOptions) => {
      const { runHistory } = await import('../commands/history.ts');
      await runHistory(options);
    });
}
