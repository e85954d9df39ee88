// What `restore` and `snapshot list` print.
import type { Paint } from '../../../report/render.ts';
import { count, plain } from '../../../util/text.ts';
import type { SnapshotInfo } from '../types.ts';
import type { CrdResult, ObjectResult, Outcome, RestoreReport, SnapshotResult } from './types.ts';

export function renderJson(value: object): string {
  return `${JSON.stringify(value, undefined, 2).split('\n').map(plain).join('\n')}\n`;
}

export function renderRestore(report: RestoreReport, paint: Paint): string {
  const { crds, snapshots, namespaces, dryRun } = report;
  const blocks = crds.flatMap((crd) => {
    const own = snapshots.filter((snapshot) => snapshot.crd === crd.name);
    const lines = [...crdLines(crd, paint), ...own.flatMap((snapshot) => snapshotLines(snapshot, paint))];
    return lines.length > 0 ? [paint('bold', plain(crd.name)), ...lines].join('\n') : [];
  });
  if (namespaces.length > 0)
    blocks.push(namespaces.map((name) => line('created', `namespace ${name}`, paint)).join('\n'));
  const total = (outcome: Outcome): number => snapshots.reduce((sum, { counts }) => sum + counts[outcome], 0);
  const restored = count(total('created') + total('merged'), 'object');
  const others = [
    total('unchanged') > 0 && `${total('unchanged')} needed nothing`,
    total('skipped') > 0 && `${total('skipped')} skipped`,
    total('failed') > 0 && `${total('failed')} failed`,
  ].filter(Boolean);
  const summary = [
    dryRun ? `Dry run: ${restored} would be restored` : `Restored ${restored}`,
    ...others,
  ].join(', ');
  const next =
    report.complete || dryRun
      ? ''
      : '\nNot everything is back. Mend the causes above and run it again, or take the values from `crd-guard snapshot export`.';
  return `${[...blocks, `${summary}.${next}`].join('\n\n')}\n`;
}

function crdLines({ outcome, changes, notes }: CrdResult, paint: Paint): string[] {
  return [
    ...(outcome === 'unchanged' || outcome === 'repaired' ? [] : [line(outcome, 'the CRD', paint)]),
    ...notes.flatMap((note) => note.split('\n')).map((note) => line('', note, paint)),
    ...changes.map((change) => line('put back', change, paint)),
  ];
}

function snapshotLines({ id, problem, counts, objects }: SnapshotResult, paint: Paint): string[] {
  const unnamed = (['created', 'merged'] as const).flatMap((outcome) => {
    const more = counts[outcome] - objects.filter((object) => object.outcome === outcome).length;
    return more > 0 ? line(outcome, `${more} more (--all-objects names them)`, paint) : [];
  });
  return [
    ...(problem ? [line('failed', `snapshot ${id} is not complete: ${problem}`, paint)] : []),
    ...objects.map((object) => line(object.outcome, describeObject(object), paint)),
    ...unnamed,
  ];
}

function describeObject({ name, paths, notes }: ObjectResult): string {
  const details = [...(paths.length > 0 ? [`put back ${paths.join(', ')}`] : []), ...notes];
  return details.length > 0 ? `${name}: ${details.join('; ')}` : name;
}

function line(label: string, text: string, paint: Paint): string {
  const padded = label.padEnd('unchanged'.length);
  return `  ${label === 'failed' ? paint('red', padded) : padded}  ${plain(text)}`;
}

export function renderSnapshotList(snapshots: SnapshotInfo[], paint: Paint): string {
  if (snapshots.length === 0) return 'There are no snapshots.\n';
  const rows = [
    ['ID', 'CRD', 'TIME', 'USER', 'CAUSE', 'OBJECTS', 'COMPLETE'],
    ...snapshots.map(({ id, crd, time, user, cause, objects, complete, problem }) =>
      [
        id,
        crd,
        time.replace(/\.\d+Z$/, 'Z'),
        user,
        cause,
        String(objects),
        complete ? 'yes' : `no: ${problem}`,
      ].map(plain),
    ),
  ];
  const widths = rows.reduce<number[]>(
    (most, row) => row.map(({ length }, column) => Math.max(length, most[column] ?? 0)),
    [],
  );
  const [head = '', ...lines] = rows.map((row) =>
    row
      .map((text, column) => text.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
  return `${[paint('dim', head), ...lines].join('\n')}\n`;
}
