import type { Command } from 'commander';

export function defineMigrate(_program: Command): void {}
