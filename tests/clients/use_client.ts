// Uses the generated types as a caller would. It must compile under --strict, with no casts.
import assert from "node:assert/strict";
import createClient from "openapi-fetch";
import type { paths } from "./gramfit.js";

const client = createClient<paths>({ baseUrl: process.argv[2] });
const first = [[0, 1.1], [1, 2.8], [2, 5.2]];
const later = [[3, 6.9], [4, 9.1], [5, 10.9]];

const line = await client.POST("/v1/fit", { body: { x: [0, 3], y: [0, 1], predict_at: [1] } });
assert.equal(line.data?.coefficients[1].estimate, 1 / 3);
// Two points leave no interval.
assert.deepEqual(line.data.predictions?.ci_lower, [null]);

const fitted = await client.POST("/v1/fit", {
  body: { points: first, ridge: 2.5, include: ["model"] },
});
const updated = await client.POST("/v1/update", {
  body: { model: fitted.data?.model, points: later },
});
const whole = await client.POST("/v1/fit", { body: { points: [...first, ...later], ridge: 2.5 } });
assert.equal(updated.data?.model?.specification.ridge, 2.5);
assert.equal(updated.data.equation, whole.data?.equation);

const refused = await client.POST("/v1/fit", { body: { points: first, target: "nothing" } });
assert.equal(refused.error?.code, "unknown_column");
assert.equal(refused.error.status, 422);
