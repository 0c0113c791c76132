import { newOwner, type Owner } from './call.js';
import type { Calls } from './calls.js';
import { Questions } from './questions.js';
import type { Recording } from './recording.js';
import type { ToolListCheck } from './tool-list.js';

/** What all the relays of one proxy share. */
export interface ProxyParts {
  recording: Recording;
  calls: Calls;
  toolList: ToolListCheck;
}

/** What the relays of one client share. Over HTTP without sessions, each request has a relay of its own. */
export class ClientState {
  readonly owner: Owner = newOwner();
  readonly questions = new Questions();
}
