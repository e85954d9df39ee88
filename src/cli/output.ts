import { styleText } from 'node:util';
import { type Paint, render } from '../report/render.ts';
import type { Report } from '../report/report.ts';
import type { ReportOptions } from './options.ts';

export const EXIT = { passed: 0, denied: 1, couldNotRun: 2 } as const;

export const paint: Paint = (style, text) =>
  process.stdout.isTTY && process.stdout.hasColors() ? styleText(style, text) : text;

/** Prints a report and sets the exit status by it. */
export function printReport(report: Report, { output, failOn }: ReportOptions): void {
  process.stdout.write(render(report, output, paint));
  const fails = report.findings.some(({ action }) => action === 'deny' || failOn === 'warn');
  process.exitCode = fails ? EXIT.denied : EXIT.passed;
}
