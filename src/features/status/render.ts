import { describePause, toSeconds } from '../../report/pause.ts';
import type { Format } from '../../report/render.ts';
import { count, plain } from '../../util/text.ts';
import type { Status } from './types.ts';

const UNKNOWN = 'unknown';
const LABEL_WIDTH = 14;

export function renderStatus(status: Status, format: Format): string {
  if (format === 'json') return `${JSON.stringify(status, undefined, 2).split('\n').map(plain).join('\n')}\n`;
  const { namespace, version, mode, gate, ready, replicas, policy, pauses, problems } = status;
  const pods = replicas ? ` (${replicas.ready} of ${count(replicas.wanted, 'pod')} ready)` : '';
  const rules = Object.entries(policy.rules).map(([rule, action]) => `${rule}: ${action}`);
  const rows: [string, string[] | undefined][] = [
    ['Namespace', [namespace]],
    ['Version', [version ?? UNKNOWN]],
    ['Mode', [mode ?? UNKNOWN]],
    ['Release gate', [gate === null ? UNKNOWN : gate ? 'on' : 'off']],
    ['Ready', [(ready === null ? UNKNOWN : ready ? 'yes' : 'no') + pods]],
    [
      'Policy',
      [
        policy.source,
        ...rules,
        ...(policy.exceptions.length > 0 ? [count(policy.exceptions.length, 'exception')] : []),
      ],
    ],
    ['Pauses', pauses?.map(describePause)],
    ['Snapshots', describeSnapshots(status)],
    [
      'Problems',
      problems?.flatMap(({ crd, since, message, advice }) => [
        `${crd ? `${crd}: ` : ''}${message}${since ? ` (since ${toSeconds(since)})` : ''}`,
        `  ${advice}`,
      ]),
    ],
  ];
  // Markdown makes no markup of an indented block.
  const indent = format === 'markdown' ? '    ' : '';
  return rows
    .flatMap(([label, lines = [UNKNOWN]]) =>
      (lines.length > 0 ? lines : ['none']).map(
        (line, index) => `${indent}${(index === 0 ? label : '').padEnd(LABEL_WIDTH)}${plain(line)}\n`,
      ),
    )
    .join('');
}

function describeSnapshots({ snapshots }: Status): string[] | undefined {
  if (!snapshots) return undefined;
  const { newest, incomplete, bytes } = snapshots;
  if (!newest) return [];
  return [
    `${snapshots.count}, of ${Math.ceil(bytes / 1024)} KiB in all${incomplete > 0 ? `; ${incomplete} not complete` : ''}`,
    `newest: ${newest.id}, of ${newest.crd}, at ${toSeconds(newest.time)}`,
  ];
}
