import { describePause, toSeconds } from '../../report/pause.ts';
import { type Format, type Paint, render } from '../../report/render.ts';
import { keyAndParams } from '../../report/report.ts';
import type { Report, ReportFinding } from '../../report/types.ts';
import { word } from '../../report/wording/index.ts';
import { ruleAdvice } from '../../report/wording/rule-advice.ts';
import { shellWord } from '../../util/shell.ts';
import { count, plain } from '../../util/text.ts';
import { latestFirst } from './record.ts';
import type { History, HistoryEntry, Passage, PauseEntry } from './types.ts';

/** The history as a report like any other, the latest first, followed by the pauses. */
export function renderHistory({ entries, pauses, dropped }: History, format: Format, paint: Paint): string {
  const findings = entries.toSorted(latestFirst).map(toFinding);
  const crds = [...new Set(findings.map(({ crd }) => crd))].map((name) => ({ name, change: 'history' }));
  const report: Report & Pick<History, 'pauses' | 'dropped'> = { findings, crds, pauses, dropped };
  const text = render(report, format, paint);
  if (format === 'json') return text;

  // A report ends by saying what was checked, and nothing was.
  const sections = text.split('\n\n').slice(0, -1);
  if (pauses.length > 0) {
    // Four spaces make a block of code, where Markdown leaves a reason as it is.
    const [title, indent] = format === 'text' ? [paint('bold', 'Pauses'), '  '] : ['### Pauses\n', '    '];
    sections.push([title, ...pauses.toReversed().map((pause) => indent + pauseLine(pause))].join('\n'));
  }
  const total =
    entries.length === 0
      ? 'Nothing was denied, or would have been.'
      : `${count(entries.length, 'finding')} in ${count(crds.length, 'CRD')}.`;
  return `${[...sections, total].join('\n\n')}\n`;
}

function toFinding(entry: HistoryEntry): ReportFinding & Record<string, unknown> {
  const { crd, rule, version = null, path = null, objects = null, denied, wouldDeny } = entry;
  const { users, firstSeen, lastSeen, folded, allowed = 0, passages = [], snapshot = null } = entry;
  return {
    rule,
    action: denied > 0 ? 'deny' : 'warn',
    crd,
    version,
    path,
    ...keyAndParams(entry.message),
    message: plain(describeEntry(entry)),
    advice: snapshot ? `To undo a loss: crd-guard restore ${shellWord(plain(snapshot))}` : ruleAdvice(rule),
    count: denied + wouldDeny,
    denied,
    wouldDeny,
    allowed,
    reported: entry.reported ?? 0,
    passages,
    snapshot,
    isMended: entry.isMended,
    users,
    firstSeen,
    lastSeen,
    objects,
    folded,
  };
}

function describeEntry(entry: HistoryEntry): string {
  const { folded, objects, denied, wouldDeny, allowed, reported, users, passages = [], snapshot } = entry;
  const summary = word(entry.message);
  const what = folded ? `${count(folded, 'finding')} or more under here, such as: ${summary}` : summary;
  const harm = objects === undefined ? 'objects not counted' : `${count(objects, 'object')} affected`;
  const outcomes = [
    denied > 0 && `denied ${count(denied, 'time')}`,
    wouldDeny > 0 && `would have been denied ${count(wouldDeny, 'time')}`,
    allowed && `allowed ${count(allowed, 'time')}`,
    reported && `found afterwards ${count(reported, 'time')}`,
  ].filter(Boolean);
  const when = `first ${toSeconds(entry.firstSeen)}, last ${toSeconds(entry.lastSeen)}`;
  const saved =
    snapshot && !passages.some((passage) => passage.snapshot === snapshot) ? [`snapshot ${snapshot}`] : [];
  return [
    what,
    harm,
    `${outcomes.join(' and ')} for ${users.join(', ')}`,
    ...passages.map(describePassage),
    ...saved,
    ...(entry.isMended ? ['mended since'] : []),
    when,
  ].join('; ');
}

const WAYS = {
  token: 'a token',
  exception: 'an exception',
  pause: 'a pause',
  audit: 'audit mode',
  policy: 'the policy',
  adoption: 'an adoption that the release gate skips',
};

function describePassage({ by, user, time, snapshot }: Passage): string {
  return `let through by ${WAYS[by] ?? by} for ${user} at ${toSeconds(time)}${snapshot ? `, snapshot ${snapshot}` : ''}`;
}

function pauseLine(pause: PauseEntry): string {
  const end = pause.resumed ? ` (ended ${toSeconds(pause.resumed)})` : '';
  return plain(`${toSeconds(pause.since)}  ${describePause(pause)}${end}`);
}
