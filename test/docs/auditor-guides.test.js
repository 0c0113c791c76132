import t from 'tap';
import { follow, readersShell } from '../support/docs.js';

const shell = await readersShell(t);

// The second guide goes on from the first.
t.test('check a trail', (t) => follow(t, shell, 'check-a-trail'));
t.test('check offline', (t) => follow(t, shell, 'check-offline'));
t.test('check in a browser', (t) => follow(t, shell, 'check-in-a-browser'));
