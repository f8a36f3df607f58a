// A connection that is closed with a request unread is reset, and a proxy does not send a POST again after that.
import type { Server } from "node:http";
import { Server as NetServer, type Socket } from "node:net";
import { setImmediate as afterIo } from "node:timers/promises";

/** Idle connections stay open until no request has come for this long, since a proxy may be using them up. */
const LINGER_MS = 200;
const ACCEPT_MS = 1000;
/** In a longer turn, a connection may have come since Node looked. */
const IDLE_TURN_MS = 0.2;
const GRACE_MS = 8000;

/** Returns a function that stops listening and resolves once every connection has ended. */
export function drainerOf(server: Server): () => Promise<void> {
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => sockets.add(socket.on("close", () => sockets.delete(socket))));

  /** Whether one turn of the event loop, which takes in what the system holds for us, goes by without the event. */
  async function turnPassesWithout(event: "connection" | "request"): Promise<boolean> {
    let isQuiet = true;
    const listener = (): unknown => (isQuiet = false);
    server.on(event, listener);
    await afterIo();
    server.off(event, listener);
    return isQuiet;
  }

  /** Closing the port resets the connections that wait to be accepted, and Node accepts one in a turn. */
  async function acceptBacklog(): Promise<void> {
    await afterIo();
    for (const until = performance.now() + ACCEPT_MS; performance.now() < until;) {
      const startedAt = performance.now();
      if ((await turnPassesWithout("connection")) && performance.now() - startedAt < IDLE_TURN_MS) return;
    }
  }

  async function closeIdle(): Promise<void> {
    if (!(await turnPassesWithout("request"))) return;
    server.closeIdleConnections();
    // Node does not count a connection as idle before its first request.
    for (const socket of sockets) if (socket.bytesRead === 0) socket.destroy();
  }

  return async () => {
    const graceTimer = setTimeout(() => sockets.forEach((socket) => socket.destroy()), GRACE_MS);
    await acceptBacklog();
    const idleTimer = setInterval(() => void closeIdle(), LINGER_MS);
    server.on("request", () => idleTimer.refresh());
    // The HTTP server's own close() would cut idle connections at once.
    await new Promise((resolve) => NetServer.prototype.close.call(server, resolve));
    clearInterval(idleTimer);
    clearTimeout(graceTimer);
  };
}
