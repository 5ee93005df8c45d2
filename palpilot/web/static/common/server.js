// Talking to the page's server.

const PATIENCE_MS = 120_000; // a first replay may have to compile the arena
const RETRY_MS = 1000;

export async function get(path, query = {}) {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, { signal }).catch(() => {
    throw new Error("the page's server does not answer");
  });
  if (response.ok) return response.json();
  if (response.status === 403) throw new Error(await response.text());
  const { error } = await response.json().catch(() => ({}));
  throw new Error(error ?? `the server answered ${response.status}`);
}

/** A WebSocket that connects again whenever it is cut. */
export class ReconnectingSocket {
  #socket;

  constructor(path, handlers) {
    this.#open(`${location.origin.replace("http", "ws")}${path}`, handlers);
  }

  #open(url, handlers) {
    this.#socket = new WebSocket(url);
    this.#socket.onopen = () => handlers.onOpen?.();
    this.#socket.onmessage = ({ data }) => handlers.onMessage(JSON.parse(data));
    this.#socket.onclose = () => {
      handlers.onClose?.();
      setTimeout(() => this.#open(url, handlers), RETRY_MS);
    };
  }

  send(message) {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  }

  close() {
    this.#socket.onclose = this.#socket.onmessage = null;
    this.#socket.close();
  }
}
