import { styleText } from 'node:util';
import { fails } from '../report/fails.ts';
import { type Paint, render } from '../report/render.ts';
import type { Report } from '../report/types.ts';
import type { ReportOptions } from './options.ts';

export const EXIT = { passed: 0, denied: 1, couldNotRun: 2 } as const;

export const paint: Paint = (style, text) =>
  process.stdout.isTTY && process.stdout.hasColors() ? styleText(style, text) : text;

/** Prints a report and sets the exit status by it. */
export function printReport(report: Report, { output, failOn }: ReportOptions): void {
  process.stdout.write(render(report, output, paint));
  process.exitCode = fails(report, failOn) ? EXIT.denied : EXIT.passed;
}
