import type { Command } from 'commander';

export function defineScan(_program: Command): void {}
