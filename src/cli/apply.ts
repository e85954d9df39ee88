import type { Command } from 'commander';

export function defineApply(_program: Command): void {}
