// What `-o json` prints and the library returns. It imports nothing, since the package ships its declarations.

export interface ReportFinding {
  /** The kubeconfig's context, when one or more were chosen. */
  cluster?: string;
  rule: string;
  action: 'deny' | 'warn';
  crd: string;
  version: string | null;
  path: string | null;
  /** For a CRD from a file: where the place is or, if it is gone, the nearest one that remains. */
  file?: string;
  line?: number;
  /** Names what was found, and stays the same when `message` is reworded. */
  key: string;
  params: Record<string, unknown>;
  message: string;
  advice: string;
  /** Set on a warning that was checked against every object and harms none. */
  isHarmless?: boolean;
  evidence?: {
    checked: number;
    affected: number;
    objects: string[];
    /** Who else is affected, such as the releases that hold those objects. */
    names?: string[];
    couldNotLook?: string;
  };
}

export interface ReportCrd {
  cluster?: string;
  name: string;
  /** What happens to the CRD, such as `update` or `delete`. */
  change: string;
  /** Who manages it in the cluster, or null. Reports that give this list every CRD, with findings or not. */
  owner?: string | null;
  note?: string;
  /** The command that lets its denied findings through once. */
  allow?: string;
  /** The command that restores what `apply` saved before it caused a loss. */
  restore?: string;
}

export interface ReportCluster extends Pick<Report, 'policy' | 'unfinished'> {
  /** The context's name. */
  name: string;
  /** `warned` is a failure under `--fail-on warn`. */
  result: 'passed' | 'warned' | 'denied' | 'unfinished' | 'error';
  crds: number;
  denied: number;
  warnings: number;
  /** Why the cluster could not be checked at all. */
  error?: string;
}

export interface Report {
  findings: ReportFinding[];
  crds: ReportCrd[];
  /** What the command did, as a sentence. */
  outcome?: string;
  /** Which policy was used, in words. */
  policy?: string;
  /** The CRDs whose objects could not be read. A report that has any does not pass. */
  unfinished?: { crd: string; cause: string }[];
  /** Only for a run on several contexts. */
  clusters?: ReportCluster[];
}
