// The player's keys, from the keyboard or from the buttons that show them.

const KEYS = {
  ArrowLeft: "left",
  KeyA: "left",
  ArrowRight: "right",
  KeyD: "right",
  ArrowUp: "thrust",
  KeyW: "thrust",
  Space: "fire",
};
const REPEAT_MS = 250; // the server takes a second of silence for absence

/** Calls `tell` with the keys that are down, or with null while the player is away. */
export function followKeys(tell) {
  const buttons = document.querySelectorAll("[data-key]");
  const held = new Map(); // by what holds each: a key of the keyboard, or a finger
  let away = true;

  function report() {
    const keys = [...new Set(held.values())];
    for (const button of buttons) button.classList.toggle("down", keys.includes(button.dataset.key));
    tell(away ? null : keys);
  }

  function press(holder, key) {
    held.set(holder, key);
    away = false;
    report();
  }

  function release(holder) {
    if (held.delete(holder)) report();
  }

  function leave() {
    held.clear();
    away = true;
    report();
  }

  addEventListener("keydown", (event) => {
    if (event.code === "Escape") leave();
    if (!KEYS[event.code] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    if (!event.repeat) press(event.code, KEYS[event.code]);
  });
  addEventListener("keyup", ({ code }) => release(code));
  for (const button of buttons) {
    button.onpointerdown = ({ pointerId }) => press(pointerId, button.dataset.key);
    button.onpointerup = button.onpointerleave = ({ pointerId }) => release(pointerId);
    button.oncontextmenu = (event) => event.preventDefault();
  }
  addEventListener("blur", leave);
  document.addEventListener("visibilitychange", () => document.hidden && leave());
  setInterval(report, REPEAT_MS);
}
