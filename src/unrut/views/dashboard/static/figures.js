// Numbers and times as text.

export const whole = (number) => number.toLocaleString("en");

export const count = (number, noun, plural = `${noun}s`) => `${whole(number)} ${number === 1 ? noun : plural}`;

export function percent(share) {
  if (share > 0 && share < 0.005) return "<1%";
  return share >= 0.995 && share < 1 ? ">99%" : `${Math.round(100 * share)}%`;
}

export function figure(value, digits = 6) {
  if (value === null || value === undefined) return "–";
  const size = Math.abs(value);
  if (size >= 1e12 || (size && size < 1e-4)) return Number(value.toPrecision(digits)).toExponential();
  return value.toLocaleString("en", { maximumSignificantDigits: Math.max(digits, Math.ceil(Math.log10(size || 1))) });
}

export const clock = (date) => date.toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "medium" });

export const spaced = (word) => word.replaceAll("_", " ");
