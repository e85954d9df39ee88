import type { Route } from '../../crd/crossings.ts';
import type { ConstraintChange } from '../../schema/constraints.ts';

/** A way in which one schema fails to hold what another did. */
export type LossMessage =
  | { key: 'pruned' }
  | { key: 'undeclared-pruned' }
  | { key: 'type-narrowed'; from: string; to: string }
  | { key: 'null-dropped' };

/** A way in which a schema rejects what another took. */
export type RejectionMessage =
  | ConstraintChange
  | { key: 'number-format'; format: string }
  | { key: 'combinator'; combinator: string; schema: string }
  | { key: 'unique'; keys: readonly string[] }
  | { key: 'not-nullable' }
  | { key: 'required' }
  | { key: 'cel-rule'; rule: string }
  | { key: 'default-invalid' }
  | { key: 'default-conflicts'; keyword: string }
  | { key: 'default-fails-rule'; rule: string };

export interface RejectedBetween {
  key: 'rejected-between-versions';
  constraint: RejectionMessage;
  target: string;
  route: Route;
}

export type SchemaMessage =
  | LossMessage
  | RejectionMessage
  | { key: 'lost-between-versions'; loss: LossMessage; source: string; target: string; route: Route }
  | RejectedBetween
  | { key: 'erased-by-write'; storage: string; through: string }
  | { key: 'now-atomic' }
  | { key: 'advise-one-manager' }
  | { key: 'already-invalid'; constraint: LossMessage | RejectionMessage }
  | { key: 'default-changed'; from: string | null; to: string | null }
  | { key: 'keyword-changed'; keyword: string };
