import type { Pause } from '../../policy/pause.ts';
import type { Message } from '../../rules/messages/index.ts';

/** One finding that was denied or would have been, however often. Times are RFC 3339, in UTC. */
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
