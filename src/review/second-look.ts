import type { Crd } from '../crd/types.ts';
import type { Finding, Probe } from '../rules/types.ts';
import { type EvidenceOptions, gatherEvidence } from './evidence.ts';
import type { Evidence } from './inspector.ts';

/**
 * A broken conversion webhook must not block its own repair. Where it blinded a probe whose stand-in
 * reads every object and finds none affected, that evidence takes the place of the failure.
 */
export async function lookPastConversion(
  crd: Crd,
  findings: Finding[],
  evidenceOf: Map<Probe, Evidence>,
  options: EvidenceOptions,
): Promise<void> {
  const standIns = new Map<Probe, Probe>();
  for (const { probe, ifUnconvertible } of findings) {
    const evidence = probe && ifUnconvertible && evidenceOf.get(probe);
    if (evidence?.checked === 0 && evidence.blind?.reason.includes('conversion webhook'))
      standIns.set(probe as Probe, ifUnconvertible as Probe);
  }
  if (standIns.size === 0) return;
  const second = await gatherEvidence(crd, [...new Set(standIns.values())], options);
  for (const [probe, standIn] of standIns) {
    const evidence = second.get(standIn);
    if (evidence && !evidence.blind && evidence.affected === 0) evidenceOf.set(probe, evidence);
  }
}
