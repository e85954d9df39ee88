// A report that fits in a pull request's comment: a summary, every affected CRD, and findings while there is room.
import { groupBy } from '../util/group-by.ts';
import { clip, count, plain } from '../util/text.ts';
import { countDenied, problemsOf, type Section, sectionsOf, summaryOf } from './summary.ts';
import type { Report, ReportCluster, ReportFinding } from './types.ts';

/** GitHub takes 65,536 characters. The rest is for the closing line, and for what a workflow adds. */
const MAX_BYTES = 60_000;
const MAX_CELL = 1000;

export function renderMarkdown(report: Report): string {
  const sections = sectionsOf(report);
  const problems = [
    ...problemsOf(report),
    ...(report.clusters ?? []).flatMap((cluster) =>
      problemsOf(cluster).map((text) => `${cluster.name}: ${text}`),
    ),
  ];
  const head = [
    `**crd-guard:** ${summaryOf(report)}`,
    report.policy && `Policy: ${code(report.policy)}`,
    fitting(
      problems.map((text) => `- Not checked: ${code(clip(text, MAX_CELL))}`),
      MAX_BYTES / 10,
    ).join('\n'),
  ];
  const tail = report.clusters && clusterTable(report.clusters);
  let room = MAX_BYTES - sizeOf(...head, tail);
  const affected = overview(report, sections, room);
  room -= sizeOf(affected);

  const shown = choose(sections, room);
  const details = sections.map(({ crd, findings }) => {
    const own = findings.filter((finding) => shown.has(finding));
    return own.length > 0 ? sectionText({ crd, findings: own }) : '';
  });
  const hidden = report.findings.length - shown.size;
  const rest =
    hidden > 0 ? `${count(hidden, 'more finding')} did not fit. \`-o text\` and \`-o json\` have all.` : '';
  return `${[...head, affected, ...details, rest, tail].filter(Boolean).join('\n\n')}\n`;
}

/** The fullest list of CRDs that leaves room for findings. Names come before all else. */
function overview({ crds, clusters }: Report, sections: Section[], room: number): string {
  const byName = groupBy(
    sections.flatMap(({ findings }) => findings),
    ({ crd }) => crd,
  );
  const tally = (findings: ReportFinding[] = []): string[] => {
    const denied = countDenied(findings);
    return [denied ? `**${denied}**` : '0', String(findings.length - denied)];
  };
  const changes = (clusters ? [] : crds)
    .filter(({ owner }) => owner !== undefined)
    .map(({ name, change, owner, note }) => [
      cell(name),
      change,
      cell(owner),
      cell(note),
      ...tally(byName.get(name)),
    ]);
  const affected = [...byName].map(([name, findings]) => [
    cell(name),
    ...tally(findings),
    [...new Set(findings.map(({ rule }) => rule))].join(', '),
  ]);
  const tables = [
    changes.length > 0 && table(['CRD', 'Change', 'Owner', 'Note', 'Denied', 'Warnings'], changes),
    affected.length > 0 && table(['CRD', 'Denied', 'Warnings', 'Rules'], affected),
  ];
  return (
    tables.find((text) => text && sizeOf(text) < room / 2) ||
    fitting([...byName.keys()].map(code), room).join(', ')
  );
}

/** Denials before warnings, and each CRD's first before any CRD's second. */
function choose(sections: Section[], room: number): Set<ReportFinding> {
  const queue = sections
    .flatMap(({ crd, findings }) => {
      const taken = new Set<string>();
      return findings.map((finding, turn) => ({ crd, finding, turn, taken }));
    })
    .sort(
      (a, b) => Number(b.finding.action === 'deny') - Number(a.finding.action === 'deny') || a.turn - b.turn,
    );
  const shown = new Set<ReportFinding>();
  for (const { crd, finding, taken } of queue) {
    const advice = taken.has(finding.advice) ? '' : adviceLine(finding.advice);
    room -=
      taken.size === 0
        ? sizeOf(sectionText({ crd, findings: [finding] }))
        : sizeOf(row(cellsOf(finding)), advice);
    if (room < 0) break;
    taken.add(finding.advice);
    shown.add(finding);
  }
  return shown;
}

function sectionText({ crd: { name, cluster, allow }, findings }: Section): string {
  return [
    `### ${code(name)}${cluster === undefined ? '' : ` on ${code(cluster)}`}\n`,
    table(['Action', 'Rule', 'Version', 'Path', 'Finding', 'Line'], findings.map(cellsOf)),
    '',
    ...[...new Set(findings.map(({ advice }) => advice))].map(adviceLine),
    ...(allow ? [`- To go ahead anyway, once: ${code(allow)}`] : []),
  ].join('\n');
}

function cellsOf({ action, rule, version, path, message, file, line }: ReportFinding): string[] {
  return [
    action === 'deny' ? '**deny**' : action,
    rule,
    cell(version),
    cell(path),
    cell(message),
    cell(file && `${file}:${line}`),
  ];
}

function adviceLine(advice: string): string {
  return `- ${code(advice)}`;
}

function clusterTable(clusters: ReportCluster[]): string {
  const rows = clusters.map(({ name, result, crds, denied, warnings, policy }) => [
    cell(name),
    result === 'passed' ? result : `**${result}**`,
    ...[crds, denied, warnings].map(String),
    cell(policy),
  ]);
  return fitting(
    table(['Cluster', 'Result', 'CRDs', 'Denied', 'Warnings', 'Policy'], rows).split('\n'),
    MAX_BYTES / 2,
  ).join('\n');
}

/** As many of the items as fit, and then how many did not. */
function fitting(items: string[], room: number): string[] {
  const end = items.findIndex((item) => (room -= sizeOf(item)) < 0);
  return end < 0 ? items : [...items.slice(0, end), `and ${items.length - end} more`];
}

/** With a separator after each. */
function sizeOf(...texts: (string | undefined)[]): number {
  return texts.reduce((sum, text = '') => sum + Buffer.byteLength(text) + 2, 0);
}

function table(head: string[], rows: string[][]): string {
  return [head, head.map(() => '---'), ...rows].map(row).join('\n');
}

function row(cells: string[]): string {
  return `| ${cells.join(' | ')} |`;
}

function cell(text: string | null | undefined): string {
  return text ? code(clip(text, MAX_CELL)).replaceAll('|', '\\|') : '';
}

/** A code span is the one place where Markdown makes no link, mention or markup of any text. */
function code(text: string): string {
  const longestRun = (text.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length), 0);
  const fence = '`'.repeat(longestRun + 1);
  const padding = longestRun > 0 ? ' ' : '';
  return fence + padding + plain(text) + padding + fence;
}
