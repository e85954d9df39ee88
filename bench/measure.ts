import { readFileSync } from 'node:fs';
import { CLI, type ControlPlane } from '../test/harness/index.ts';
import { run, type RunOptions } from '../test/harness/process.ts';

export type Work = () => Promise<unknown>;

export interface Timing {
  median: number;
  p99: number;
}

export function summarize(samples: number[]): Timing {
  const sorted = samples.toSorted((a, b) => a - b);
  const at = (share: number) => sorted[Math.ceil(sorted.length * share) - 1]!;
  return { median: at(0.5), p99: at(0.99) };
}

export async function elapsed(work: Work): Promise<number> {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

/** Times the contenders in turns, so that a busy moment of the machine falls on all of them alike. */
export async function race<Name extends string>(
  contenders: Record<Name, Work | undefined>,
  { rounds, warmUp = 1 }: { rounds: number; warmUp?: number },
): Promise<Record<Name, Timing>> {
  const entries = Object.entries<Work | undefined>(contenders).filter(([, work]) => work);
  const samples = entries.map((): number[] => []);
  for (let round = -warmUp; round < rounds; round++) {
    for (const [index, [, work]] of entries.entries()) {
      const time = await elapsed(work!);
      if (round >= 0) samples[index]!.push(time);
    }
  }
  return Object.fromEntries(entries.map(([name], index) => [name, summarize(samples[index]!)])) as never;
}

/** Runs a command that must end with one of these statuses, since a failure would be timed as a fast success. */
export async function command(statuses: number[], program: string, args: string[], options?: RunOptions) {
  const result = await run(program, args, options);
  if (!statuses.includes(result.code))
    throw new Error(`${args.join(' ')}: exit ${result.code}\n${result.stderr}`);
  return result;
}

/** Not `maxRSS`, which starts at the size of the parent process. */
const PRINT_STATUS =
  'data:text/javascript,import fs from "node:fs";process.on("exit",()=>console.error(fs.readFileSync("/proc/self/status","utf8")))';

/** Runs the CLI on a cluster, and reads its peak memory. */
export async function measuredCli({ kubeconfig, dir }: ControlPlane, args: string[], statuses = [0]) {
  const env = { KUBECONFIG: kubeconfig, HOME: dir };
  const { stdout, stderr } = await command(
    statuses,
    process.execPath,
    ['--import', PRINT_STATUS, CLI, ...args],
    { env },
  );
  return { stdout, peakMiB: mebibytesIn(stderr, 'VmHWM') };
}

/** A process's resident memory now, or at its peak. Linux only. */
export function residentMiB(pid: number, field: 'VmRSS' | 'VmHWM' = 'VmRSS'): number {
  return mebibytesIn(readFileSync(`/proc/${pid}/status`, 'utf8'), field);
}

function mebibytesIn(processStatus: string, field: 'VmRSS' | 'VmHWM'): number {
  const [, kibibytes] = new RegExp(`${field}:\\s+(\\d+)`).exec(processStatus)!;
  return Math.round(Number(kibibytes) / 1024);
}

export const ms = (time: number) => `${time < 20 ? time.toFixed(2) : Math.round(time)} ms`;
export const ratio = (a: number, b: number) => `${(a / b).toFixed(2)}x`;

/** Starts a Markdown table, and returns the function that adds a row. */
export function table(title: string, ...columns: string[]) {
  const row = (...cells: string[]) => console.log(`| ${cells.join(' | ')} |`);
  console.log(`\n## ${title}\n`);
  row(...columns);
  row(...columns.map(() => '---'));
  return row;
}
