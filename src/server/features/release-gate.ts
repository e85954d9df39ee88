import type { Feature, GuardContext } from '../feature.ts';

export function releaseGate(_context: GuardContext): Feature {
  return {};
}
