import assert from 'node:assert/strict';
import test from 'node:test';

import {splitBill} from '../src/split.js';

test('an even bill is split evenly', () => {
  assert.deepEqual(splitBill(900, 3), [300, 300, 300]);
});

test('no cent is lost', () => {
  assert.deepEqual(splitBill(1000, 3), [334, 333, 333]);
});
