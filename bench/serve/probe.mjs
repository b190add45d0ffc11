// A worker that times a GET every 10 ms, until it is asked for the times.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { get } from 'node:http';
import { parentPort, workerData } from 'node:worker_threads';

const times = [];
const timer = setInterval(async () => {
  const start = performance.now();
  const [response] = await once(get(workerData.url, { headers: workerData.headers }), 'response');
  times.push(performance.now() - start);
  assert.equal(response.resume().statusCode, 200);
}, 10);

parentPort.once('message', () => {
  clearInterval(timer);
  parentPort.postMessage(times);
});
