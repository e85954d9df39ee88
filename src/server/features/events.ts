import type { Feature, GuardContext } from '../feature.ts';

export function events(_context: GuardContext): Feature {
  return {};
}
