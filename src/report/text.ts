import { groupBy } from '../util/group-by.ts';
import { count, plain } from '../util/text.ts';
import { ruleWithPlaces } from './reply/harmless.ts';
import { placeOf, problemsOf, type Section, sectionsOf, summaryOf } from './summary.ts';
import type { Report, ReportCluster, ReportFinding } from './types.ts';

export type Paint = (style: 'red' | 'yellow' | 'bold' | 'dim', text: string) => string;

const MAX_PROBLEMS = 5;
const FIRST_FEW = 5;

export function renderText(report: Report, paint: Paint): string {
  const { clusters, policy } = report;
  const blocks = clusters
    ? [
        ...clusters.flatMap((cluster) => clusterBlocks(report, cluster, paint)),
        summaryOf(report),
        clusterTable(clusters, paint),
      ]
    : [
        ...details(report, paint),
        (policy ? `${paint('dim', `Policy: ${plain(policy)}`)}\n` : '') + summaryOf(report),
      ];
  return `${blocks.join('\n\n')}\n`;
}

function details(report: Report & Pick<ReportCluster, 'error'>, paint: Paint): string[] {
  const rows = report.crds
    .filter(({ owner }) => owner !== undefined)
    .map(({ name, change, owner, note }) => [name, change, owner ?? '-', note ? `(${note})` : '']);
  const problems = problemsOf(report).map((text) => `${paint('red', 'not checked')}  ${text}`);
  const more = problems.length > MAX_PROBLEMS ? [`and ${problems.length - MAX_PROBLEMS} more`] : [];
  return [
    rows.length > 0 ? table(['CRD', 'CHANGE', 'OWNER', ''], rows, paint) : '',
    ...sectionsOf(report).map((section) => sectionText(section, paint)),
    [...problems.slice(0, MAX_PROBLEMS), ...more].join('\n'),
  ].filter(Boolean);
}

function clusterBlocks(
  { crds, findings }: Report,
  { name, error, unfinished }: ReportCluster,
  paint: Paint,
): string[] {
  const isOwn = ({ cluster }: { cluster?: string }): boolean => cluster === name;
  const blocks = details(
    { crds: crds.filter(isOwn), findings: findings.filter(isOwn), error, unfinished },
    paint,
  );
  return blocks.length > 0 ? [paint('bold', `=== ${plain(name)}`), ...blocks] : [];
}

function clusterTable(clusters: ReportCluster[], paint: Paint): string {
  const rows = clusters.map(({ name, result, crds, denied, warnings, policy = '' }) => [
    name,
    result,
    ...[crds, denied, warnings].map((number) => (result === 'error' ? '-' : String(number))),
    policy,
  ]);
  const hasPolicies = clusters.some(({ policy }) => policy);
  return table(['CLUSTER', 'RESULT', 'CRDS', 'DENIED', 'WARNINGS', hasPolicies ? 'POLICY' : ''], rows, paint);
}

function table(head: string[], body: string[][], paint: Paint): string {
  const rows = [head, ...body.map((row) => row.map(plain))];
  const widths = head.map((_, column) =>
    rows.reduce((width, row) => Math.max(width, row[column]?.length ?? 0), 0),
  );
  const [first = '', ...lines] = rows.map((row) =>
    row
      .map((text, column) => text.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
  return [paint('dim', first), ...lines].join('\n');
}

/** A message has room for a few names. More are there only when all were asked for. */
function objectsToList(objects: string[] = []): string[] {
  return objects.length > FIRST_FEW ? objects : [];
}

function sectionText({ crd: { name, allow }, findings }: Section, paint: Paint): string {
  const harmless = findings.filter(({ isHarmless }) => isHarmless);
  const others = findings.filter(({ isHarmless }) => !isHarmless);
  const isFolded = harmless.length > 1;
  const lines = (isFolded ? others : findings).flatMap((finding) => {
    const { action, message, file, line, evidence } = finding;
    const position = file === undefined ? '' : paint('dim', `  ${plain(file)}:${line}`);
    const objects = objectsToList(evidence?.objects).map((name) => `          ${plain(name)}`);
    return [
      `  ${paint(action === 'deny' ? 'red' : 'yellow', action)}  ${placeOf(finding)}: ${message}${position}`,
      ...objects,
    ];
  });
  if (isFolded) lines.push(`  ${paint('yellow', 'warn')}  ${foldHarmless(harmless)}`);
  const advice = [...new Set(others.map((finding) => finding.advice))].map((text) =>
    paint('dim', `  ${text}`),
  );
  const wayOut = allow ? ['  To go ahead anyway, once:', `    ${allow}`] : [];
  return [paint('bold', plain(name)), ...lines, ...advice, ...wayOut].join('\n');
}

function foldHarmless(findings: ReportFinding[]): string {
  const rules = [...groupBy(findings, ({ rule }) => rule)].map(([rule, group]) =>
    ruleWithPlaces(rule, group),
  );
  const checked = findings.reduce((most, { evidence }) => Math.max(most, evidence?.checked ?? 0), 0);
  return `${rules.join(', ')}: affects 0 of ${count(checked, 'object')} checked`;
}
