import type { Feature, GuardContext } from '../feature.ts';

export function schemaHistory(_context: GuardContext): Feature {
  return {};
}
