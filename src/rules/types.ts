import type { Retirement } from '../crd/storage-record.ts';
import type { Crd, KubeObject } from '../crd/types.ts';
import type { CrdUpdate } from '../crd/update.ts';
import type { Path } from '../schema/path.ts';
import type { Schema } from '../schema/types.ts';
import type { Harm, Message } from './messages/index.ts';

export type Action = 'deny' | 'deny-if-used' | 'warn' | 'off';

export interface Rule {
  id: string;
  /** When the objects cannot be looked at, data rules deny and the others warn. */
  kind: 'data' | 'validation' | 'notice';
  action: Action;
  /** The default action when the change goes back to an earlier release or schema. */
  actionOnReturn?: Action;
  onUpdate?: (update: CrdUpdate, memory: Memory) => Iterable<Observation>;
  onDelete?: (crd: Crd) => Iterable<Observation>;
  /** The risks of a CRD as it stands in a cluster. */
  onScan?: (crd: Crd) => Iterable<Observation>;
}

/** What a running guard remembers of a CRD. Without one, all of it is missing. */
export interface Memory {
  /** By version, for those that are stored but no longer the storage version. */
  retired?: Readonly<Record<string, Retirement>>;
  /** Whether the CRD had the new schemas before it had its current ones. */
  hadSchemasBefore?: boolean;
  /** Whether the update is part of a Helm rollback, or of a release whose chart version goes down. */
  isReturn?: boolean;
}

/** A finding before it is given its rule. */
export interface Observation<M extends Message = Message> {
  version?: string;
  path?: string;
  /** What changes. */
  message: M;
  /** Replaces the rule's own. */
  actionOnReturn?: Action;
  /** Replaces the rule's advice. */
  advice?: Message;
  probe?: Probe;
  /**
   * `if-unused`: dropped once every object is known to be unaffected.
   * `unless-used`: dropped unless an object is known to be affected, as it is far-fetched or already implied.
   */
  silent?: 'if-unused' | 'unless-used';
  /** Not worth a warning line of its own at admission. */
  isMinor?: boolean;
  /** Why objects cannot settle this. Such a finding never denies. */
  notEvaluated?: string;
  /** Looked into only when the CRD has objects and none of them is affected. It never denies. */
  otherwise?: Observation;
  /** Stands in for `probe` when a broken conversion webhook keeps that one from reading any object. */
  ifUnconvertible?: Probe;
  /** In a scan: what is known only once the probe has seen the objects. */
  afterProbe?: () => Partial<Pick<Observation, 'version' | 'message'>>;
}

export interface Finding extends Observation {
  rule: Rule;
}

/** How to tell whether a live object is affected. */
export interface Probe {
  /** The version to read objects in. Without one, the test sees only their metadata. */
  version?: string;
  /** The test gets each value at this path. */
  path: Path;
  harm: Harm;
  /** The first affected objects settle it, so the rest need not be read. */
  stopsEarly?: boolean;
  /** What the finding should name for an affected object, such as its Helm release. Never a value. */
  names?: (object: KubeObject) => string[];
  /** Called only when there are objects, so that compiling and loading libraries is not paid for otherwise. */
  prepare: (tools: ProbeTools) => Prepared | Promise<Prepared>;
}

export interface ProbeTools {
  /** The API server's validation of a value against a schema. */
  validator: (schema: Schema) => Promise<(value: unknown) => boolean>;
}

/** True when the value is harmed, undefined when that cannot be told. */
export type ValueTest = (value: unknown, object?: KubeObject) => boolean | undefined;

export type Prepared = ValueTest | { notEvaluated: string };
