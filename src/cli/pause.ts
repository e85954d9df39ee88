import type { Command } from 'commander';

export function definePause(_program: Command): void {}
