import { quote } from '../../proofs/errors.js';
import { badRequest } from '../service/problem.js';
import { hostedAat } from './link-aat.js';
import { hostedNhe } from './link-nhe.js';
import type { HostedProfile } from './linking.js';

/** @throws a 400 problem. */
export function hostedProfile(name: string): HostedProfile {
  const profile = [hostedAat, hostedNhe].find(({ rules }) => rules.name === name);
  if (!profile) throw badRequest(`the profile ${quote(name)} cannot be hosted: only aat-ref-1 and nhe-1 can`);
  return profile;
}
