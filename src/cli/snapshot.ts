import { pipeline } from 'node:stream/promises';
import { type Command, Option } from 'commander';
import type { SnapshotChoice } from '../commands/snapshot.ts';
import type { ClusterChoice } from '../kube/find-cluster.ts';
import { shellWord } from '../util/shell.ts';
import { count, plain } from '../util/text.ts';
import { type GuardOptions, withGuard } from './guard-options.ts';
import { connect, withCluster } from './options.ts';
import { EXIT, paint } from './output.ts';
import { printNote, withProgress } from './progress.ts';

export interface TextOrJson {
  output: 'text' | 'json';
}

type StoreFlags = ClusterChoice & { namespace?: string };

export function collect(value: string, earlier: string[] = []): string[] {
  return [...new Set([...earlier, value])];
}

export function withTextOrJson(command: Command): Command {
  return command.addOption(
    new Option('-o, --output <format>', 'format of the report').choices(['text', 'json']).default('text'),
  );
}

export function withStore(command: Command): Command {
  return withCluster(command).option(
    '-n, --namespace <name>',
    "the guard's namespace (default: found in the cluster)",
  );
}

export function defineSnapshot(program: Command): void {
  const snapshot = program
    .command('snapshot')
    .description('save, list, export and delete copies of CRDs and their objects');
  withStore(withTextOrJson(snapshot.command('save')))
    .description('save CRDs with all their objects, in the cluster or in a file')
    .argument('<crd...>', 'full names of CRDs')
    .option('--file <file>', 'write a file, which needs no guard in the cluster')
    .addHelpText('after', '\nExample:\n  crd-guard snapshot save widgets.example.com --file widgets.snapshot')
    .action(runSave);
  withGuard(withTextOrJson(snapshot.command('list')), 'only these CRDs')
    .description('show the snapshots, the newest first')
    .option('--file <file>', 'show those of a file', collect)
    .action(runList);
  withStore(snapshot.command('export'))
    .description('print a snapshot as plain manifests')
    .argument('[id]', 'as `snapshot list` names it')
    .option('--file <file>', 'read the snapshots in a file', collect)
    .addOption(
      new Option('-o, --output <format>', 'format of the manifests')
        .choices(['yaml', 'json'])
        .default('yaml'),
    )
    .action(runExport);
  withStore(snapshot.command('delete'))
    .description('remove snapshots from the cluster')
    .argument('<id...>', 'as `snapshot list` names them')
    .action(runDelete);
}

async function runSave(names: string[], flags: StoreFlags & TextOrJson & { file?: string }): Promise<void> {
  const { saveSnapshots } = await import('../commands/snapshot.ts');
  const { renderJson } = await import('../features/snapshots/restore/render.ts');
  const client = await connect(flags);
  const snapshots = await withProgress((progress) => saveSnapshots(client, names, { ...flags, progress }));
  if (flags.output === 'json') return void process.stdout.write(renderJson({ snapshots }));
  const source = flags.file ? ['--file', flags.file] : snapshots.map(({ id }) => id);
  const lines = [
    ...snapshots.map(({ id, crd, objects }) => `Saved ${crd} and ${count(objects, 'object')} as ${id}.`),
    `To restore: crd-guard restore ${source.map(shellWord).join(' ')}`,
  ];
  process.stdout.write(`${lines.map(plain).join('\n')}\n`);
}

async function runList(flags: GuardOptions & SnapshotChoice & TextOrJson): Promise<void> {
  const { listSnapshots } = await import('../commands/snapshot.ts');
  const { renderJson, renderSnapshotList } = await import('../features/snapshots/restore/render.ts');
  const snapshots = await listSnapshots(() => connect(flags), flags);
  process.stdout.write(
    flags.output === 'json' ? renderJson({ snapshots }) : renderSnapshotList(snapshots, paint),
  );
}

async function runExport(
  id: string | undefined,
  flags: ClusterChoice & SnapshotChoice & { output: 'yaml' | 'json' },
  command: Command,
): Promise<void> {
  if (id === undefined && !flags.file) command.error('error: give the id of a snapshot, or --file');
  const { openSnapshots } = await import('../commands/snapshot.ts');
  const { exportSnapshots } = await import('../features/snapshots/export.ts');
  const snapshots = await openSnapshots(() => connect(flags), id === undefined ? [] : [id], flags);
  await pipeline(exportSnapshots(snapshots, flags.output), process.stdout, { end: false }).catch(
    (error: NodeJS.ErrnoException) => {
      // A reader such as `head` may close the pipe early.
      if (error.code !== 'EPIPE') throw error;
    },
  );
  for (const { info } of snapshots.filter(({ info }) => !info.complete)) {
    printNote(`crd-guard: snapshot ${info.id} is not complete: ${info.problem}`);
    process.exitCode = EXIT.denied;
  }
}

async function runDelete(ids: string[], flags: StoreFlags): Promise<void> {
  const { deleteSnapshots } = await import('../commands/snapshot.ts');
  await deleteSnapshots(await connect(flags), ids, flags.namespace);
  process.stdout.write(`Deleted ${count(new Set(ids).size, 'snapshot')}.\n`);
}
