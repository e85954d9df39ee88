import type { Feature, GuardContext } from '../feature.ts';

export function history(_context: GuardContext): Feature {
  return {};
}
