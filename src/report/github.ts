// Workflow commands, which GitHub shows on a pull request's lines.
import { plain } from '../util/text.ts';
import { placeOf, problemsOf, sectionsOf, summaryOf } from './summary.ts';
import type { Report } from './types.ts';

/** The runner looks for commands in every line, so users' text goes only inside one, escaped. */
export function renderGithub(report: Report): string {
  const annotations = sectionsOf(report).flatMap(({ crd, findings }) =>
    findings.map((finding) => {
      const { action, rule, cluster, message, advice, file, line } = finding;
      const subject = cluster === undefined ? crd.name : `${crd.name} on ${cluster}`;
      const wayOut = action === 'deny' && crd.allow ? [`To go ahead anyway, once: ${crd.allow}`] : [];
      const lines = [`${subject}: ${placeOf(finding)}: ${message}`, advice, ...wayOut];
      return command(
        action === 'deny' ? 'error' : 'warning',
        { file, line, title: `crd-guard ${rule}` },
        lines,
      );
    }),
  );
  const problems = [{ ...report, name: undefined }, ...(report.clusters ?? [])].flatMap((part) =>
    problemsOf(part).map((text) =>
      command('error', { title: 'crd-guard could not finish' }, [part.name ? `${part.name}: ${text}` : text]),
    ),
  );
  const policy = report.policy
    ? [command('notice', { title: 'crd-guard' }, [`Policy: ${report.policy}`])]
    : [];
  return `${[...problems, ...annotations, ...policy, summaryOf(report)].join('\n')}\n`;
}

function command(
  level: string,
  properties: Record<string, string | number | undefined>,
  lines: string[],
): string {
  const given = Object.entries(properties).filter(([, value]) => value !== undefined);
  const list = given.map(
    ([name, value]) => `${name}=${plain(String(value)).replace(/[%:,]/g, encodeURIComponent)}`,
  );
  return `::${level} ${list.join(',')}::${lines.map((text) => plain(text).replaceAll('%', '%25')).join('%0A')}`;
}
