import type { Pause } from '../../policy/pause.ts';
import type { Waiver } from '../../review/verdict.ts';
import type { Message } from '../../rules/messages/index.ts';

/** One time that a finding's change went ahead. */
export interface Passage {
  /** `policy` when the rule's own action is a warning. */
  by: Waiver['by'] | 'policy';
  user: string;
  time: string;
  snapshot?: string;
}

/** One finding that was denied, let through or reported, however often. Times are RFC 3339, in UTC. */
export interface HistoryEntry {
  crd: string;
  rule: string;
  version?: string;
  path?: string;
  /** Set when the entry stands for at least this many findings at or under `path`, or anywhere without one. */
  folded?: number;
  message: Message;
  /** The latest first. */
  users: string[];
  denied: number;
  wouldDeny: number;
  /** How often a token or the policy let it through. */
  allowed?: number;
  /** How often the guard found it by itself, after the change. */
  reported?: number;
  /** Set when the problem that was reported has gone since. */
  isMended?: boolean;
  /** The last few times that it went ahead, the latest first. */
  passages?: Passage[];
  /** The latest snapshot that was taken for it, also of a denied deletion. */
  snapshot?: string;
  firstSeen: string;
  lastSeen: string;
  /** How many objects were affected when it was last seen. Missing when they could not be looked at. */
  objects?: number;
}

export interface PauseEntry extends Pause {
  since: string;
  /** Set when it ended before its time. */
  resumed?: string;
}

export interface History {
  entries: HistoryEntry[];
  pauses: PauseEntry[];
  /** How many entries were dropped for want of room. */
  dropped: number;
}
