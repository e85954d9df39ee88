import type { Command } from 'commander';
import type { RestoreOptions } from '../commands/restore.ts';
import type { ClusterChoice } from '../kube/find-cluster.ts';
import { connect } from './options.ts';
import { EXIT, paint } from './output.ts';
import { withProgress } from './progress.ts';
import { collect, type TextOrJson, withStore, withTextOrJson } from './snapshot.ts';

type RestoreFlags = Omit<RestoreOptions, 'progress'> & ClusterChoice & TextOrJson;

export function defineRestore(program: Command): void {
  const command = program
    .command('restore')
    .summary('put back the CRDs, objects and values that a snapshot holds')
    .description(
      'Put back a CRD or the versions and fields that it lacks, missing namespaces, and objects with their status and owners. Into an object that still exists it merges only the lost values, and later edits stand. It is safe to interrupt and run again.',
    )
    .argument('[id...]', 'snapshots, as `snapshot list` names them')
    .option('--file <file>', 'restore the snapshots in a file; can be repeated', collect)
    .option('--dry-run', 'show the plan, and change nothing')
    .option(
      '--move <old=new>',
      'write the values saved at one path to another, and leave the schema alone; can be repeated',
      collect,
    )
    .option('--all-objects', 'name every object, not the first few');
  withStore(withTextOrJson(command))
    .addHelpText(
      'after',
      '\nExamples:\n  crd-guard restore widgets-20270104-153000-9f3a1c --dry-run\n  crd-guard restore --file widgets.snapshot --move .spec.colour=.spec.color\n\nExit status: 0 all is back, 1 something is not, 2 could not run.',
    )
    .action(runRestore);
}

async function runRestore(ids: string[], flags: RestoreFlags, command: Command): Promise<void> {
  if (ids.length === 0 && !flags.file) command.error('error: give the id of a snapshot, or --file');
  const { restore } = await import('../commands/restore.ts');
  const { renderJson, renderRestore } = await import('../features/snapshots/restore/render.ts');
  const client = await connect(flags);
  const report = await withProgress((progress) => restore(client, ids, { ...flags, progress }));
  process.stdout.write(flags.output === 'json' ? renderJson(report) : renderRestore(report, paint));
  process.exitCode = report.complete ? EXIT.passed : EXIT.denied;
}
