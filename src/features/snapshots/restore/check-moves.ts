import type { Crd } from '../../../crd/types.ts';
import type { KubeClient } from '../../../kube/client.ts';
import { crdPath } from '../../../kube/paths.ts';
import type { Move } from './moves.ts';
import type { Survey } from './survey.ts';
import { versionFor } from './views.ts';

/** A mistyped path would otherwise end as a restore that found nothing to do. */
export async function checkMoves(
  client: KubeClient,
  surveys: Survey[],
  moves: readonly Move[],
): Promise<void> {
  const refuse = ({ text }: Move, why: string): never => {
    throw new Error(`--move ${text}: ${why}. Nothing was changed.`);
  };
  for (const move of moves) {
    if (!surveys.some((survey) => survey.moves.includes(move)))
      refuse(move, 'no saved object has a value at the old path');
  }
  for (const { snapshot, moves } of surveys.filter(({ moves }) => moves.length > 0)) {
    const { name } = snapshot.crd.metadata;
    const crd = await client.find<Crd>(crdPath(name));
    for (const move of moves) {
      if (!crd) return refuse(move, `a move leaves the schema alone, so install ${name} first`);
      if (!versionFor(crd, '', [move]))
        refuse(move, `no served version of ${name} has the new path; upgrade it first`);
    }
  }
}
