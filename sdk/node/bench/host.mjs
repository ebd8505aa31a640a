// Measures one round for each line on stdin, as `measure` in benchmarks/load.py does.
// Arguments: address, payload file, expected trace length, events in flight, seconds.

import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

import { Client } from "hookgate";

const [address, payloadFile, ...numbers] = process.argv.slice(2);
const [steps, inFlight, seconds] = numbers.map(Number);
const payload = JSON.parse(readFileSync(payloadFile, "utf8"));
const client = new Client({ address });

async function repeat(duration) {
  const times = [];
  const end = performance.now() + duration * 1000;
  for (let began; (began = performance.now()) < end || !times.length;) {
    const decision = await client.emit("before_tool_call", payload);
    if (!decision.proceed || decision.trace.length !== steps) {
      throw new Error(`a wrong decision: ${decision.outcome} after ${decision.trace.length} steps`);
    }
    times.push((performance.now() - began) * 1000);
  }
  return times;
}

async function measure() {
  await repeat(seconds / 5);
  const times = (await repeat(seconds)).sort((one, other) => one - other);
  const quantile = (share) => times[Math.floor(times.length * share)];
  const figures = { p50: quantile(0.5), p99: quantile(0.99) };
  if (inFlight) {
    const began = performance.now();
    const runs = await Promise.all(Array.from({ length: inFlight }, () => repeat(seconds)));
    const elapsed = (performance.now() - began) / 1000;
    figures.rate = runs.reduce((count, run) => count + run.length, 0) / elapsed;
  }
  return figures;
}

for await (const _line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await measure()));
}
await client.close();
