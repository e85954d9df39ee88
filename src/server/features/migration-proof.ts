import type { Feature, GuardContext } from '../feature.ts';

export function migrationProof(_context: GuardContext): Feature {
  return {};
}
