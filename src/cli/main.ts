#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import type { KubeError } from '../kube/errors.ts';
import { plain } from '../util/text.ts';
import { defineApply } from './apply.ts';
import { defineCheck } from './check.ts';
import { defineDiff } from './diff.ts';
import { defineHistory } from './history.ts';
import { defineMigrate } from './migrate.ts';
import { EXIT } from './output.ts';
import { definePause } from './pause.ts';
import { defineRestore } from './restore.ts';
import { defineScan } from './scan.ts';
import { defineServe } from './serve.ts';
import { defineSnapshot } from './snapshot.ts';
import { defineStatus } from './status.ts';

// Each command loads its code from commands/ only when it is called, which keeps start-up short.
const COMMANDS = [
  defineServe,
  defineDiff,
  defineCheck,
  defineApply,
  defineScan,
  defineMigrate,
  defineSnapshot,
  defineRestore,
  defineStatus,
  definePause,
  defineHistory,
];

const program = new Command('crd-guard')
  .description('Stops CustomResourceDefinition changes from destroying data.')
  .version(manifest.version)
  // Otherwise the program takes a chart's --version for its own.
  .enablePositionalOptions()
  .addHelpText('after', '\nExit status: 0 passed, 1 something is denied, 2 could not run.')
  .showHelpAfterError('Run with --help for usage.')
  .exitOverride();
for (const define of COMMANDS) define(program);

// A reader such as `head` may close the pipe early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') fail(error);
});

function fail({ message, status }: Error & Partial<KubeError>): never {
  const isShutOut = status === 0 || status === 401;
  const text = isShutOut
    ? `${message}. Check the connection and your login, or choose another cluster with --context.`
    : message;
  process.stderr.write(`crd-guard: ${text.split('\n').map(plain).join('\n  ')}\n`);
  process.exit(EXIT.couldNotRun);
}

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof CommanderError)) fail(error as Error);
  process.exitCode = error.exitCode === 0 ? EXIT.passed : EXIT.couldNotRun;
}
