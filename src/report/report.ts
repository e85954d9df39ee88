// What the commands print, before it is given a format.
import type { Verdict } from '../review/verdict.ts';
import { adviceFor, allowCommand, describeOutcome, describeWaiver } from './describe.ts';

export interface ReportFinding {
  rule: string;
  action: 'deny' | 'warn';
  crd: string;
  version: string | null;
  path: string | null;
  message: string;
  advice: string;
  evidence?: { checked: number; affected: number; objects: string[]; couldNotLook?: string };
}

export interface ReportCrd {
  name: string;
  /** What happens to the CRD, such as `update` or `delete`. */
  change: string;
  /** Who manages it in the cluster, or null. Reports that give this list every CRD, with findings or not. */
  owner?: string | null;
  note?: string;
  /** The command that lets its denied findings through once. */
  allow?: string;
}

export interface Report {
  findings: ReportFinding[];
  crds: ReportCrd[];
  /** What the command did, as a sentence. */
  outcome?: string;
}

export function reportFindings({ crd, judgements }: Verdict): ReportFinding[] {
  return judgements.map((judgement) => {
    const { finding, action, evidence, waiver } = judgement;
    return {
      rule: finding.rule.id,
      action,
      crd: crd.metadata.name,
      version: finding.version ?? null,
      path: finding.path ?? null,
      message: describeOutcome(judgement) + (waiver ? `; ${describeWaiver(waiver)}` : ''),
      advice: adviceFor(judgement),
      evidence: evidence && {
        checked: evidence.checked,
        affected: evidence.affected,
        objects: evidence.objects,
        couldNotLook: evidence.blind?.reason,
      },
    };
  });
}

export function reportCrd(verdict: Verdict, change: string): ReportCrd {
  return { name: verdict.crd.metadata.name, change, allow: allowCommand(verdict) };
}
