import type { Feature, GuardContext } from '../feature.ts';

export function metrics(_context: GuardContext): Feature {
  return {};
}
