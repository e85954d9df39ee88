import type { Report, ReportCrd, ReportFinding } from './types.ts';
import { count, plain } from '../util/text.ts';

export const FORMATS = ['text', 'json', 'markdown'] as const;
export type Format = (typeof FORMATS)[number];

export type Paint = (style: 'red' | 'yellow' | 'bold' | 'dim', text: string) => string;

export function render(report: Report, format: Format, paint: Paint): string {
  if (format === 'json') return `${JSON.stringify(report, undefined, 2).split('\n').map(plain).join('\n')}\n`;
  const blocks = sections(report).map(([crd, findings]) =>
    format === 'text' ? textSection(crd, findings, paint) : markdownSection(crd, findings),
  );
  const listed = report.crds.filter(({ owner }) => owner !== undefined);
  if (listed.length > 0) blocks.unshift(format === 'text' ? textList(listed, paint) : markdownList(listed));
  return `${[...blocks, summary(report)].join('\n\n')}\n`;
}

function textList(crds: ReportCrd[], paint: Paint): string {
  const rows = [
    ['CRD', 'CHANGE', 'OWNER', ''],
    ...crds.map(({ name, change, owner, note }) =>
      [name, change, owner ?? '-', note ? `(${note})` : ''].map(plain),
    ),
  ];
  const widths = [0, 1, 2].map((column) => Math.max(...rows.map((row) => row[column]?.length ?? 0)));
  const [head = '', ...lines] = rows.map((row) =>
    row
      .map((text, column) => text.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
  return [paint('dim', head), ...lines].join('\n');
}

function markdownList(crds: ReportCrd[]): string {
  const rows = crds.map(
    ({ name, change, owner, note }) => `| ${cell(name)} | ${change} | ${cell(owner)} | ${cell(note)} |`,
  );
  return ['| CRD | Change | Owner | Note |', '| --- | --- | --- | --- |', ...rows].join('\n');
}

/** Each CRD that has findings, in the order of its first. */
function sections({ crds, findings }: Report): [ReportCrd, ReportFinding[]][] {
  const byName = new Map(crds.map((crd) => [crd.name, crd]));
  const byCrd = new Map<ReportCrd, ReportFinding[]>();
  for (const finding of findings) {
    const crd = byName.get(finding.crd);
    if (crd) (byCrd.get(crd) ?? byCrd.set(crd, []).get(crd))?.push(finding);
  }
  return [...byCrd];
}

function summary({ crds, findings, outcome }: Report): string {
  const denied = findings.filter(({ action }) => action === 'deny').length;
  const result =
    findings.length === 0 ? 'no findings' : `${denied} denied, ${count(findings.length - denied, 'warning')}`;
  return `${count(crds.length, 'CRD')} checked: ${result}.${outcome ? ` ${outcome}` : ''}`;
}

function adviceOf(findings: ReportFinding[]): string[] {
  return [...new Set(findings.map(({ advice }) => advice))];
}

function textSection({ name, allow }: ReportCrd, findings: ReportFinding[], paint: Paint): string {
  const lines = findings.map(({ action, rule, version, path, message }) => {
    const place = plain([rule, version, path].filter(Boolean).join(' '));
    return `  ${paint(action === 'deny' ? 'red' : 'yellow', action)}  ${place}: ${message}`;
  });
  const advice = adviceOf(findings).map((text) => paint('dim', `  ${text}`));
  const wayOut = allow ? ['  To go ahead anyway, once:', `    ${allow}`] : [];
  return [paint('bold', plain(name)), ...lines, ...advice, ...wayOut].join('\n');
}

function markdownSection({ name, allow }: ReportCrd, findings: ReportFinding[]): string {
  const rows = findings.map(
    ({ action, rule, version, path, message }) =>
      `| ${action === 'deny' ? '**deny**' : action} | ${rule} | ${cell(version)} | ${cell(path)} | ${cell(message)} |`,
  );
  const advice = [
    ...adviceOf(findings).map(code),
    ...(allow ? [`To go ahead anyway, once: ${code(allow)}`] : []),
  ];
  return [
    `### ${code(name)}\n`,
    '| Action | Rule | Version | Path | Finding |',
    '| --- | --- | --- | --- | --- |',
    ...rows,
    '',
    ...advice.map((text) => `- ${text}`),
  ].join('\n');
}

function cell(text: string | null | undefined): string {
  return text ? code(text).replaceAll('|', '\\|') : '';
}

/** A code span is the one place where Markdown makes no link, mention or markup of any text. */
function code(text: string): string {
  const longestRun = Math.max(0, ...(text.match(/`+/g) ?? []).map((run) => run.length));
  const fence = '`'.repeat(longestRun + 1);
  const padding = longestRun > 0 ? ' ' : '';
  return fence + padding + plain(text) + padding + fence;
}
