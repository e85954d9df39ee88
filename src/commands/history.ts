import { findGuard } from '../cluster/find-guard.ts';
import { HISTORY } from '../features/history/format.ts';
import { PauseStore } from '../features/pause/store.ts';
import { StateDocument } from '../cluster/state.ts';
import { matchesGlob } from '../util/glob.ts';
import { canBeExcepted, renderExceptions } from '../features/history/exceptions.ts';
import { renderHistory } from '../features/history/render.ts';
import { count } from '../util/text.ts';
import { connect } from '../cli/cluster.ts';
import type { HistoryOptions } from '../cli/history.ts';
import { paint } from '../cli/output.ts';
import { Progress } from '../cli/progress.ts';
import { explainingRights, noGuardIn } from './guard-state.ts';

export async function runHistory(options: HistoryOptions): Promise<void> {
  const { crd: globs = ['*'], since = Infinity, output, exceptions } = options;
  const client = connect(options);
  const { namespace } = await findGuard(client, options.namespace);
  const history = await explainingRights(`get ConfigMaps in namespace ${namespace}`, async () => {
    const stored = await new StateDocument(client, namespace, HISTORY).read();
    // An empty history must not read as "enforce would block nothing" when the namespace is mistyped.
    const isEmpty = stored.entries.length + stored.pauses.length === 0;
    if (isEmpty && !(await new PauseStore(client, namespace).read()))
      new Progress().note(noGuardIn(namespace));
    return stored;
  });

  const isRecent = (time: string): boolean => Date.parse(time) >= Date.now() - since;
  const entries = history.entries.filter(
    ({ crd, lastSeen }) => isRecent(lastSeen) && globs.some((glob) => matchesGlob(glob, crd)),
  );
  const pauses = history.pauses.filter(({ until, resumed }) => isRecent(resumed ?? until));
  process.stdout.write(
    exceptions
      ? renderExceptions(entries, output)
      : renderHistory({ ...history, entries, pauses }, output, paint),
  );
  for (const { crd, rule } of exceptions ? entries.filter((entry) => !canBeExcepted(entry)) : [])
    new Progress().note(`No exception can cover ${rule} on ${crd}.`);
  if (history.dropped > 0)
    new Progress().note(`The history was full, and lacks ${count(history.dropped, 'older finding')}.`);
}
