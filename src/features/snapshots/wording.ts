// What replies and Events say about snapshots. None of it names an object.
import type { Crd } from '../../crd/types.ts';
import { ALLOW_ANNOTATION } from '../../review/token.ts';
import { shellWord } from '../../util/shell.ts';
import { count, plain } from '../../util/text.ts';
import type { Aftermath } from './capture/race.ts';
import type { SaveOutcome, ChangeToSave } from './capture/subject.ts';

export const BEYOND_SAVING =
  'Objects that cannot be listed cannot be saved either, so that command goes ahead without a snapshot.';

function restoreCommand(id: string, namespace: string): string {
  return `crd-guard restore ${shellWord(id)} --namespace ${shellWord(namespace)}`;
}

export function outcomeNotes({ fate }: ChangeToSave, outcome: SaveOutcome, namespace: string): string[] {
  const { id, failure, progress, unwatched } = outcome;
  const notes =
    unwatched && fate !== 'denied' ? [`last-moment writes are not saved: ${unwatched.reason}`] : [];
  if (!id) return failure ? [`no snapshot was saved: ${failure.reason}`] : notes;
  const restore = `To restore it: ${restoreCommand(id, namespace)}`;
  if (!failure) return [`saved snapshot ${id}. ${restore}`, ...notes];
  if (progress !== undefined)
    return [`snapshot ${id} is partial so far; an Event will say how it ends. ${restore}`];
  return [`snapshot ${id} is partial: ${failure.reason}. ${restore}`];
}

/** The ways on for a token's change that waits for its snapshot. */
export function waitingNotes(
  { metadata }: Crd,
  { failure, progress }: SaveOutcome,
  tokens: string[],
): string[] {
  const name = shellWord(plain(metadata.name));
  const first =
    progress !== undefined
      ? 'Retry in a few seconds.'
      : failure?.cause === 'no-room'
        ? "Make room with `crd-guard snapshot delete` or the chart's snapshots.maxSize, and retry."
        : 'Retry once that is mended.';
  const file = shellWord(`${plain(metadata.name)}.snapshot`);
  return [
    [
      `${first} Or keep a copy of your own:`,
      `  crd-guard snapshot save ${name} --file ${file}`,
      'and go on without a copy in the cluster:',
      `  kubectl annotate crd ${name} ${ALLOW_ANNOTATION}=${tokens.join(',')} --overwrite`,
    ].join('\n'),
  ];
}

export function aftermathNote(
  { raced, failure }: Aftermath,
  id: string | undefined,
  namespace: string,
): string {
  const writes = `${count(raced, 'object')} ${raced === 1 ? 'was' : 'were'} written between the check and the change`;
  const restore = id ? ` To restore it: ${restoreCommand(id, namespace)}` : '';
  if (failure) {
    const what = raced > 0 ? `${writes}, and not all are saved` : 'last-moment writes may not be saved';
    return `${what}: ${failure.reason}.${id ? ` Snapshot ${id} has the rest.` : ''}${restore}`;
  }
  return raced > 0 ? `${writes}, and saved in snapshot ${id}.${restore}` : `saved snapshot ${id}.${restore}`;
}
