import { anchorOf, certificatesIn, faultOf, isUnexpired, type KeyPair } from './inspect.ts';
import { pairIn, type SecretData, type Target } from './sources.ts';

/** What all replicas share, in their Secret. */
export interface Identity {
  serving: KeyPair;
  /** Every authority that API servers must trust, as PEM. */
  bundle: string;
}

/** How many settling times an authority stays trusted after its last use, for a replica that lags. */
const RETIREMENT = 60;

/** For how long each of a changing set of values has been there, by this replica's clock alone. */
export class FirstSeen {
  private since = new Map<string, number>();

  see(values: string[]): void {
    this.since = new Map(values.map((value) => [value, this.since.get(value) ?? Date.now()]));
  }

  ageOf(value: string): number {
    return Date.now() - (this.since.get(value) ?? Infinity);
  }
}

/**
 * Moves an identity towards a target so that no call fails on the way: an authority is trusted first, its
 * certificate is served once every API server has had `settleMs` to hear of it, and the old one goes last.
 */
export class Rotation {
  private readonly trusted = new FirstSeen();
  private readonly served = new FirstSeen();
  private readonly unused = new FirstSeen();

  constructor(
    private readonly host: string,
    private readonly settleMs: number,
  ) {}

  /** `published` holds the authorities that the API server trusts now; `running` is what this replica serves. */
  async next(stored: SecretData, published: string[], target: Target, running?: Identity): Promise<Identity> {
    this.trusted.see(published);
    // A Secret that was emptied or damaged is refilled with what works, and rotates from there.
    const start = this.usable(identityIn(stored)) ?? this.usable(running);
    this.served.see(start ? [start.serving.cert] : []);
    const serving =
      start && !this.isTimeToReplace(start.serving, target) ? start.serving : await target.leaf();

    const known = certificatesIn(start?.bundle ?? '');
    const anchor = anchorOf(serving.cert, [...target.authorities, ...known]);
    const others = known.filter((authority) => !target.authorities.includes(authority));
    this.unused.see(others.filter((authority) => authority !== anchor));
    const retiring = others.filter(
      (authority) => isUnexpired(authority) && this.unused.ageOf(authority) < RETIREMENT * this.settleMs,
    );
    // Sorted, so that replicas with different targets, as during an upgrade, write the same text.
    const bundle = [...target.authorities, ...retiring].sort().join('');
    return { serving, bundle };
  }

  private usable(identity: Identity | undefined): Identity | undefined {
    if (!identity || faultOf(identity.serving, { hosts: [this.host] })) return undefined;
    return anchorOf(identity.serving.cert, certificatesIn(identity.bundle)) ? identity : undefined;
  }

  private isTimeToReplace(serving: KeyPair, target: Target): boolean {
    return (
      !target.isMetBy(serving) &&
      // This also keeps replicas with different targets from replacing each other's certificate in a loop.
      this.served.ageOf(serving.cert) >= this.settleMs &&
      target.authorities.every((authority) => this.trusted.ageOf(authority) >= this.settleMs)
    );
  }
}

export function identityIn(data: SecretData): Identity {
  return {
    serving: pairIn(data, 'tls'),
    bundle: data['ca-bundle.crt'] ?? '',
  };
}

export function dataFor({ serving, bundle }: Identity): SecretData {
  return { 'tls.crt': serving.cert, 'tls.key': serving.key, 'ca-bundle.crt': bundle };
}
