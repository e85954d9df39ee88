// What the commands print, before it is given a format.
import type { Verdict } from '../review/verdict.ts';
import type { Message } from '../rules/messages/index.ts';
import { adviceFor, allowCommand, describeOutcome, describeWaiver } from './describe.ts';
import { isClearedByObjects } from './reply/harmless.ts';
import type { ReportCrd, ReportFinding } from './types.ts';

export function reportFindings({ crd, judgements }: Verdict): ReportFinding[] {
  return judgements.map((judgement) => {
    const { finding, action, evidence, waiver } = judgement;
    return {
      rule: finding.rule.id,
      action,
      crd: crd.metadata.name,
      version: finding.version ?? null,
      path: finding.path ?? null,
      ...keyAndParams(finding.message),
      message: describeOutcome(judgement) + (waiver ? `; ${describeWaiver(waiver)}` : ''),
      advice: adviceFor(judgement),
      isHarmless: isClearedByObjects(judgement) || undefined,
      evidence: evidence && {
        checked: evidence.checked,
        affected: evidence.affected,
        objects: evidence.objects,
        names: evidence.names,
        couldNotLook: evidence.blind?.reason,
      },
    };
  });
}

export function reportCrd(verdict: Verdict, change: string): ReportCrd {
  return { name: verdict.crd.metadata.name, change, allow: allowCommand(verdict) };
}

export function keyAndParams({ key, ...params }: Message): Pick<ReportFinding, 'key' | 'params'> {
  return { key, params };
}
