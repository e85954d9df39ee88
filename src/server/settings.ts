import type { Mode } from '../admission/feature.ts';
import type { CertificateSettings } from '../features/certificates/follow.ts';
import type { GateSettings } from '../features/release-gate/feature.ts';
import type { SnapshotSettings } from '../features/snapshots/feature.ts';

/** The flags of `crd-guard serve`. */
export interface ServeSettings extends CertificateSettings, GateSettings, SnapshotSettings {
  port: number;
  mode: Mode;
  readerRole?: string;
  clientCa?: string;
  clientName?: string[];
  /** In milliseconds. */
  shutdownDelay: number;
}
