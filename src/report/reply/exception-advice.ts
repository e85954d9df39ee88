// A token expires and is not in git, so a controller that deploys from git gets an exception to commit.
import type { User } from '../../crd/types.ts';
import { canBeExcepted, exceptionAsYaml, type PrintedException } from '../exceptions.ts';
import { denials, type Judgement, type Verdict } from '../../review/verdict.ts';
import { groupBy } from '../../util/group-by.ts';
import { lineage } from '../paths.ts';

const GITOPS_NAME = /^(kustomize|helm|argocd)-controller$|argo-?cd|flux/;
const SERVICE_ACCOUNT = 'system:serviceaccount:';
/** Past this many paths of one rule, the path above them all stands for them. */
const MAX_PATHS = 6;
const MAX_EXCEPTIONS = 12;
/** Long enough for a review and a rollout to a fleet. */
const LIFE_MS = 14 * 86_400_000;

/** Empty for a person, and where no exception would get the change through or be safe to leave standing. */
export function exceptionAdvice(denied: Verdict[], user: User | undefined, fieldManager = ''): string[] {
  const username = user?.username ?? '';
  // Flux and Argo CD can act as any service account.
  const isController =
    username.startsWith(SERVICE_ACCOUNT) || [username, fieldManager].some((name) => GITOPS_NAME.test(name));
  if (!isController || !denied.flatMap(denials).every(({ finding }) => canBeExcepted(finding.rule.id)))
    return [];

  const expires = new Date(Date.now() + LIFE_MS).toISOString().slice(0, 10);
  const exceptions = denied.flatMap((verdict) =>
    [...groupBy(denials(verdict), ({ finding }) => finding.rule.id)].flatMap(([rule, judgements]) =>
      [...narrowestGroups(judgements)].map(([path, covered]): PrintedException => ({
        crd: verdict.crd.metadata.name,
        rule,
        path: path || undefined,
        user: username,
        action: covered.every(isUnused) ? 'deny-if-used' : undefined,
        expires,
        reason: 'Accepted for this release',
      })),
    ),
  );
  if (exceptions.length > MAX_EXCEPTIONS)
    return ['For exceptions to commit, run: crd-guard history --since 1h --exceptions'];
  return [
    "To accept it in git, add this to `policy` in the guard's chart values:",
    '  exceptions:',
    ...exceptions.flatMap(exceptionAsYaml).map((line) => `  ${line}`),
  ];
}

function isUnused({ evidence }: Judgement): boolean {
  return evidence?.affected === 0 && !evidence.blind;
}

/** The judgements by path: their own, or the deepest ancestors of which there are few enough. */
function narrowestGroups(judgements: Judgement[]): Map<string, Judgement[]> {
  const lineages = new Map(judgements.map((judgement) => [judgement, lineage(judgement.finding.path)]));
  const deepest = [...lineages.values()].reduce((most, steps) => Math.max(most, steps.length), 0);
  for (let depth = deepest; ; depth--) {
    const groups = groupBy(judgements, (judgement) => lineages.get(judgement)?.slice(0, depth).at(-1) ?? '');
    if (groups.size <= MAX_PATHS) return groups;
  }
}
