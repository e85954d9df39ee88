import { run, type RunOptions, type RunResult } from './process.ts';
import { tool, type ToolName } from './tools.ts';

export type HelmMajor = 3 | 4;

/** Any cluster, as a user with kubectl and helm sees it. A `--kubeconfig` argument picks another user. */
export interface Cluster {
  kubeconfig: string;
  kubectl: (args: string[], options?: RunOptions) => Promise<RunResult>;
  helm: (major: HelmMajor, args: string[], options?: RunOptions) => Promise<RunResult>;
}

/** kubectl and helm for one kubeconfig, with `home` in place of the user's settings and caches. */
export function clusterAt(kubeconfig: string, home: string): Cluster {
  const inherited = Object.keys(process.env).filter((name) => /^(HELM_|KUBE|XDG_)/.test(name));
  const env = {
    ...Object.fromEntries(inherited.map((name) => [name, undefined])),
    HOME: home,
    KUBECONFIG: kubeconfig,
  };
  const runTool = async (name: ToolName, args: string[], options?: RunOptions) =>
    run(await tool(name), args, { ...options, env: { ...env, ...options?.env } });
  return {
    kubeconfig,
    kubectl: (args, options) => runTool('kubectl', args, options),
    helm: (major, args, options) => runTool(`helm${major}`, args, options),
  };
}
