// Numbers as people read them.

export const FPS = 16;

export function number(value) {
  if (value == null) return "–";
  const digits = Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  return value.toLocaleString("en", digits);
}

export const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;

const names = new Intl.Collator("en", { numeric: true });
export const byName = (first, second) => names.compare(first.agent, second.agent);

/** Every panel calls a champion by this. */
export const championName = ({ generation }) => `generation ${number(generation)}`;

export function duration(seconds) {
  if (seconds < 100) return `${Math.round(seconds)} s`;
  return seconds < 6000 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export function clock(frames) {
  const seconds = Math.floor(frames / FPS);
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
}
