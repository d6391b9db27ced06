// Numbers for people: as many digits as the uncertainty warrants.

const MOST_DIGITS = 15;
const magnitude = (value) => Math.floor(Math.log10(Math.abs(value)));
const isAbsent = (value) => value === null || value === undefined;

// Whole digits are never rounded to zeros, which would look as exact as the others.
function written(value, digits) {
  const size = magnitude(value);
  if (size < -4 || size >= MOST_DIGITS) return value.toExponential(digits - 1);
  return value.toFixed(Math.max(0, digits - 1 - size));
}

const signed = (text) => text.replaceAll("-", "−");

export function number(value, digits = 4) {
  if (isAbsent(value)) return "–";
  if (value === 0) return "0";
  return signed(written(value, digits).replace(/(\.\d*?)0+(?=e|$)/, "$1").replace(/\.(?=e|$)/, ""));
}

// Down to the third digit of the uncertainty. One of 0 means an exact fit, and none an unknown one.
export function measured(value, uncertainty) {
  if (!value || !uncertainty) return number(value, uncertainty === 0 ? 12 : 7);
  const digits = magnitude(value) - magnitude(uncertainty) + 3;
  return signed(written(value, Math.min(Math.max(digits, 2), MOST_DIGITS)));
}

// About a standard error, from an interval.
export const spread = (lower, upper) =>
  isAbsent(lower) || isAbsent(upper) ? null : (upper - lower) / 4;

export function interval(lower, upper, uncertainty = spread(lower, upper)) {
  if (isAbsent(lower) && isAbsent(upper)) return "–";
  const end = (value) => (isAbsent(value) ? "unbounded" : measured(value, uncertainty));
  return `${end(lower)} to ${end(upper)}`;
}

export function pValue(value) {
  return !isAbsent(value) && value < 1e-15 ? "< 1e−15" : number(value, 2);
}

// An R² that is nearly 1 must not read as 1.
export function share(value) {
  const nines = isAbsent(value) || value >= 1 ? 0 : -magnitude(1 - value);
  return number(value, Math.min(Math.max(4, nines + 1), MOST_DIGITS));
}
