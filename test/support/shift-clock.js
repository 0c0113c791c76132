// For `node --import`: moves `Date.now` by the milliseconds in a file, so that a test can move a running process's clock.
import { readFileSync } from 'node:fs';

const realNow = Date.now;
Date.now = () => realNow() + Number(readFileSync(process.env.CLOCK_SHIFT_FILE, 'utf8'));
