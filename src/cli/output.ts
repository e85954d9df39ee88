import { relative, sep } from 'node:path';
import { styleText } from 'node:util';
import { resultOf } from '../report/fails.ts';
import { type Paint, render } from '../report/render.ts';
import type { Report } from '../report/types.ts';
import type { ReportOptions } from './options.ts';

export const EXIT = { passed: 0, denied: 1, couldNotRun: 2 } as const;

const EXIT_BY_RESULT = {
  passed: EXIT.passed,
  warned: EXIT.denied,
  denied: EXIT.denied,
  unfinished: EXIT.couldNotRun,
  error: EXIT.couldNotRun,
};

export const paint: Paint = (style, text) =>
  process.stdout.isTTY && process.stdout.hasColors() ? styleText(style, text) : text;

/** Prints a report and sets the exit status by it. */
export function printReport(report: Report, { output, failOn }: ReportOptions): void {
  process.stdout.write(render(output === 'github' ? inWorkspace(report) : report, output, paint));
  const results = report.clusters?.map(({ result }) => result) ?? [resultOf(report, failOn)];
  process.exitCode = Math.max(...results.map((result) => EXIT_BY_RESULT[result]));
}

/** GitHub finds a file by its path from the root of the checkout. */
function inWorkspace(report: Report): Report {
  const root = process.env['GITHUB_WORKSPACE'];
  const findings = report.findings.map(({ file, ...finding }) => {
    const fromRoot = file && relative(root || '.', file).replaceAll(sep, '/');
    return { ...finding, file: fromRoot?.startsWith('../') ? file : fromRoot };
  });
  return { ...report, findings };
}
