import type { Feature, GuardContext } from '../feature.ts';

export function pause(_context: GuardContext): Feature {
  return {};
}
