// What `-o json` prints and the library returns. It imports nothing, since the package ships its declarations.

export interface ReportFinding {
  rule: string;
  action: 'deny' | 'warn';
  crd: string;
  version: string | null;
  path: string | null;
  /** Names what was found, and stays the same when `message` is reworded. */
  key: string;
  params: Record<string, unknown>;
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
