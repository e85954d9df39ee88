import type { Command } from 'commander';
import type { Format } from '../report/render.ts';
import type { GuardOptions } from './guard-options.ts';
import { connect, withCluster, withOutput } from './options.ts';
import { EXIT } from './output.ts';

export function defineStatus(program: Command): void {
  withCluster(withOutput(program.command('status')))
    .summary('show whether the guard is at work, and what needs attention')
    .description(
      "Show the guard's version, mode, gate, readiness, policy, pauses, snapshots and open problems. The exit status is 1 when there is a problem.",
    )
    .option('-n, --namespace <name>', "the guard's namespace (default: found in the cluster)")
    .action(async (flags: GuardOptions & { output: Format }) => {
      const { status } = await import('../commands/status.ts');
      const { renderStatus } = await import('../features/status/render.ts');
      const found = await status(await connect(flags), flags);
      process.stdout.write(renderStatus(found, flags.output));
      process.exitCode = found.problems?.length ? EXIT.denied : EXIT.passed;
    });
}
