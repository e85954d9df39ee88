import type { Observation } from '../types.ts';
import { anyObject } from './any-object.ts';

/** Stands for findings too many to hold. Any object may be harmed by one of them, so every object counts. */
export function pastLimit(): Observation {
  return {
    message: { key: 'past-limit' },
    advice: { key: 'advise-smaller-steps' },
    probe: anyObject('exists'),
  };
}
