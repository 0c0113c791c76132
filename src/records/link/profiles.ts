import { quote } from '../../../proofs/errors.js';
import { badRequest } from '../../service/http/problem.js';
import { hostedAat } from './aat.js';
import type { HostedProfile } from './linking.js';
import { hostedNhe } from './nhe.js';

/** Looks up a profile that can be hosted, by its name. @throws a 400 problem. */
export function hostedProfile(name: string): HostedProfile {
  const profile = [hostedAat, hostedNhe].find(({ rules }) => rules.name === name);
  if (!profile) throw badRequest(`the profile ${quote(name)} cannot be hosted: only aat-ref-1 and nhe-1 can`);
  return profile;
}
